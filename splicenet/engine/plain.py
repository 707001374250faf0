"""The plain forward pass over every window. It runs a user's own `nn.Module`, and is the engine's oracle."""

import numpy as np
import torch

from splicenet.engine.backend import Limits, Reduce, Wait, site_probabilities
from splicenet.engine.batch import Batch
from splicenet.models.network import build, one_hot
from splicenet.models.spec import CLASSES, ModelSpec, ModuleSpec
from splicenet.weights.model import Model


class PlainBackend:
    limits = Limits(runs=8, bases=200_000, edits=32, positions=200_000)
    depth = 1

    def __init__(self, model: Model, *, device: str = "cpu") -> None:
        spec = model.spec
        assert isinstance(spec, ModelSpec | ModuleSpec)
        self._networks = [build(spec, member).eval().to(device) for member in model.members]
        self._device = device
        first = CLASSES * spec.conditions.index(model.condition) if model.condition in spec.conditions else None
        self._heads = slice(first, None if first is None else first + CLASSES)

    def submit(self, batch: Batch, reduce: Reduce) -> Wait:
        lengths = batch.window_lengths.tolist()
        sequences = np.split(batch.sequences(), np.cumsum(batch.window_lengths + 2 * batch.context)[:-1])
        windows = []
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for sequence, length in zip(sequences, lengths, strict=True):
                if length:
                    x = one_hot(torch.tensor(sequence[None], device=self._device))
                    windows.append(torch.cat([network(x) for network in self._networks]))
            tracks = site_probabilities(torch.cat(windows, dim=2)[:, self._heads]).cpu().numpy()
        return lambda: reduce(tracks)
