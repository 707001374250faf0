"""What every back end offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from array_api_compat import array_namespace, device

from splicenet.engine.batch import Batch
from splicenet.models.spec import CLASSES

Array = Any
"""A NumPy array or a torch tensor, used only through the array API."""

Result = TypeVar("Result")


@dataclass(frozen=True)
class Limits:
    """How much work suits one batch. A single larger edit is still scored."""

    runs: int
    bases: int
    """Reference bases, context included."""
    edits: int
    positions: int
    """Predictions of all edits together."""


class Backend(Protocol):
    limits: Limits
    depth: int
    """How many batches must be under way to keep the device busy."""

    def submit(self, batch: Batch, finish: Callable[[Array], Result]) -> Callable[[], Result]:
        """Start on a batch, and return a function that waits for `finish(tracks)`.

        The tracks are probabilities, (members, 2, positions), of acceptors and then donors. They
        stay on the device, so that `finish` can reduce them there.
        """
        ...

    def close(self) -> None:
        """Drop the work that has not begun."""
        ...


def site_probabilities(logits: Array) -> Array:
    """(..., 3 * heads, positions) logits to (..., 2, positions) probabilities, the mean over the heads."""
    xp = array_namespace(logits)
    logits = xp.reshape(logits, (*logits.shape[:-2], logits.shape[-2] // CLASSES, CLASSES, logits.shape[-1]))
    weights = xp.exp(logits - xp.max(logits, axis=-2, keepdims=True))
    return xp.mean(weights[..., 1:, :] / xp.sum(weights, axis=-2, keepdims=True), axis=-3)


def to_host(array: Array) -> Any:
    """The array as NumPy's."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def beside(values: Any, other: Array) -> Array:
    """A NumPy array moved to the library and device of `other`."""
    return array_namespace(other).asarray(values, device=device(other))
