"""A temperature and two site priors for each head, fitted on the validation genes.

Site-centred sampling and the focal loss both inflate scores. This makes them probabilities again.
"""

import torch
from torch import Tensor, nn

from splicenet.models.network import one_hot
from splicenet.models.spec import CLASSES
from splicenet.training.corpus import Corpus
from splicenet.training.datamodule import CoveringBatches
from splicenet.training.objective import log_probabilities, site_loss

_THINNING = 200
"""Of the positions that are plainly no site, one in this many is kept and stands for the rest."""


@torch.no_grad()
def _sample(network: nn.Module, corpus: Corpus) -> list[Tensor]:
    """Log probabilities, labels and weights of the positions that matter, as one window."""
    device, batches, parts = next(network.parameters()).device, CoveringBatches(corpus), []
    for index in range(len(batches)):
        bases, labels, weights, _ = map(torch.from_numpy, batches[index])
        log_p = log_probabilities(network(one_hot(bases.to(device)))).cpu()
        matters = ((log_p[:, :, 1:].exp() + labels) > 0.01).any(dim=2).any(dim=1)[0]
        keep = matters | (torch.arange(len(matters)) % _THINNING == 0)
        parts.append([log_p[..., keep], labels[..., keep], (weights * torch.where(matters, 1, _THINNING))[..., keep]])
    return [torch.cat(field, dim=-1).double() for field in zip(*parts, strict=True)]


def fit_calibration(network: nn.Module, corpus: Corpus) -> tuple[Tensor, Tensor]:
    """The scale and offset of each of the network's logits that minimise the cross-entropy on `corpus`."""
    log_p, labels, weights = _sample(network.eval(), corpus)
    log_scale = torch.zeros(corpus.heads, 1, 1, dtype=torch.float64, requires_grad=True)
    offset = torch.zeros(corpus.heads, CLASSES, 1, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([log_scale, offset], max_iter=60, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        total = site_loss((log_p * log_scale.exp() + offset).log_softmax(dim=2), labels, weights) * weights.sum()
        # A weak prior keeps the fit finite when a few validation sites are perfectly separated.
        loss = total + log_scale.square().sum() + 0.05 * offset.square().sum()
        loss.backward()
        return loss

    optimizer.step(objective)
    return log_scale.detach().exp().expand(-1, CLASSES, 1).flatten().float(), offset.detach().flatten().float()
