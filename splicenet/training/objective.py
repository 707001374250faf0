"""Losses, the optimiser and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from splicenet.models.spec import CLASSES


def log_probabilities(logits: Tensor) -> Tensor:
    """(windows, 3 * heads, length) logits to (windows, heads, 3, length)."""
    return torch.unflatten(logits.float().contiguous(), 1, (-1, CLASSES)).log_softmax(dim=2)


def site_loss(log_p: Tensor, labels: Tensor, weights: Tensor, *, gamma: float = 0.0) -> Tensor:
    """Mean cross-entropy against soft labels, or the focal loss if `gamma` is above 0."""
    targets = torch.cat([(1 - labels.sum(dim=2, keepdim=True)).clamp(min=0), labels], dim=2)
    terms = -targets * log_p
    if gamma:
        terms = terms * (1 - log_p.exp()).clamp(min=1e-6) ** gamma
    return (terms.sum(dim=2) * weights).sum() / weights.sum().clamp(min=1)


def rate_factor(optimizer: SimpleNamespace, step: int, steps: int) -> float:
    """The share of the peak learning rate at a step."""
    warm = min((step + 1) / max(optimizer.warmup * steps, 1), 1)
    decay = {"constant": 1.0, "linear": 1 - step / steps, "cosine": (1 + math.cos(math.pi * step / steps)) / 2}
    return float(warm * decay[optimizer.schedule])


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (n, rows, columns) near 1, by Jordan's quintic Newton-Schulz iteration."""
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.AdamW):
    """AdamW, with orthogonalised momentum for the groups marked `orthogonal`.

    torch's own Muon takes only matrices, and cannot be one optimiser with AdamW. Updates are scaled
    to AdamW's usual size, so one learning rate serves both.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group["orthogonal"]:
                with torch.no_grad(), torch.autocast(group["params"][0].device.type, enabled=False):
                    self._orthogonal_step(group)
        super().step()
        return loss

    def _orthogonal_step(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for shape, weights in by_shape.items():
            directions = []
            for weight in weights:
                state = self.state[weight]
                momentum = state["momentum"] = state.get("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
                directions.append(weight.grad.lerp(momentum, 0.95).flatten(1))
                weight.grad = None
            size = 0.2 * math.sqrt(max(shape[0], shape[1:].numel()))
            for weight, update in zip(weights, _orthogonalise(torch.stack(directions)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(update.view(shape), alpha=-group["lr"] * size)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Adam would look for a step count in every parameter's state.
        torch.optim.Optimizer.__setstate__(self, state)


def make_optimizer(network: nn.Module, settings: SimpleNamespace) -> torch.optim.Optimizer:
    """Weight decay, and Muon if chosen, are for the hidden convolutions and matrices."""
    hidden: list[Tensor] = []
    rest: list[Tensor] = []
    for weight in network.parameters():
        (hidden if weight.ndim > 1 and min(weight.shape[:2]) >= 8 else rest).append(weight)
    groups = [
        {"params": hidden, "weight_decay": settings.weight_decay, "orthogonal": settings.name == "muon"},
        {"params": rest, "weight_decay": 0.0, "orthogonal": False},
    ]
    return Muon([group for group in groups if group["params"]], lr=settings.lr, betas=(0.9, 0.99), foreach=True)
