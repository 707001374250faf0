"""`Predictor`: one model or a consensus, each on its fastest back end."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Self, TypeVar

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from splicenet.baselines.spec import BaselineSpec
from splicenet.core.encoding import site_motifs
from splicenet.core.errors import DataError
from splicenet.engine.backend import Array, Backend, Limits, Wait, beside
from splicenet.engine.batch import Batch
from splicenet.engine.devices import make_backend
from splicenet.engine.workers import Workers
from splicenet.weights.calibration import Calibration
from splicenet.weights.model import Model

Item = TypeVar("Item")


@dataclass(frozen=True)
class Tracks:
    """Scores of acceptors and then donors, for each window of a batch in turn."""

    members: Array
    """(members, 2, positions), from 0 to 1. The members of a consensus are its models."""
    raw: Array | None = None
    """(2, positions): a baseline's scores on their own scale, and NaN where there is no site."""

    @property
    def mean(self) -> Array:
        return self.members[0] if len(self.members) == 1 else array_namespace(self.members).mean(self.members, axis=0)


class Predictor:
    """Close it, or use it in a `with` block, to stop work that is no longer wanted."""

    def __init__(self, models: Sequence[Model], *, device: str = "auto", threads: int | None = None) -> None:
        self.models = models
        self._workers = Workers(threads)
        self._backends: list[Backend] = [make_backend(model, device, self._workers) for model in models]
        self.context = max(model.spec.context for model in models)
        self.depth = max(backend.depth for backend in self._backends)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    @property
    def limits(self) -> Limits:
        """They shrink if a device runs out of memory."""
        return Limits(*map(min, zip(*(astuple(backend.limits) for backend in self._backends), strict=True)))

    @property
    def name(self) -> str:
        return ",".join(model.name + (f":{model.condition}" if model.condition else "") for model in self.models)

    @property
    def precision(self) -> str:
        """The kinds of back end, which round differently."""
        return ",".join(type(backend).__name__ for backend in self._backends)

    def calibration(self, distance: int, mask: bool) -> Calibration | None:
        """The thresholds of a single model for exactly these settings, if it has any."""
        known = self.models[0].calibrations if len(self.models) == 1 and not self.models[0].condition else ()
        return next((one for one in known if (one.distance, one.mask) == (distance, mask)), None)

    @property
    def digest(self) -> str:
        return ",".join(model.digest for model in self.models)

    def submit(self, batch: Batch, reduce: Callable[[Tracks], list[Array]]) -> Wait:
        """Start on a batch, and return a function that waits for `reduce(tracks)`. See `Backend.submit`."""
        if len(self.models) == 1:
            return self._submit(0, batch, reduce)
        waits = [self._submit(i, batch, lambda tracks: [tracks.mean]) for i in range(len(self.models))]
        return lambda: reduce(Tracks(np.stack([wait()[0] for wait in waits])))

    def _submit(self, index: int, batch: Batch, reduce: Callable[[Tracks], list[Array]]) -> Wait:
        model = self.models[index]
        view = batch.view(model.spec.context, flanks=model.reads_flanks)

        def reduce_scores(scores: Array) -> list[Array]:
            xp = array_namespace(scores)
            tracks = _tracks(model, view, scores)
            return [xp.all(xp.isfinite(tracks.members)), *reduce(tracks)]

        wait = self._backends[index].submit(view, reduce_scores)

        def checked() -> list[NDArray[Any]]:
            finite, *results = wait()
            if not finite:
                raise DataError(f"model {model.name} gave a score that is not finite. Its weights overflow.")
            return results

        return checked

    def ahead(self, waits: Iterable[Callable[[], Item]]) -> Iterator[Item]:
        """The results of lazily submitted batches, in order, with enough under way to keep the device busy."""
        pending: deque[Callable[[], Item]] = deque()
        for wait in waits:
            pending.append(wait)
            if len(pending) > self.depth:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def _tracks(model: Model, batch: Batch, scores: Array) -> Tracks:
    if isinstance(model.spec, BaselineSpec):
        return Tracks(scores[:1], scores[1])
    if not model.typed:
        scores = scores[:, :1] * beside(site_motifs(batch.sequences(), batch.window_places()), scores)
    return Tracks(scores)
