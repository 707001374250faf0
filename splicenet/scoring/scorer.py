"""`Scorer`: variants in, effects or reasons out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from splicenet import __version__
from splicenet.core.variant import Variant
from splicenet.engine.predictor import Predictor, Tracks
from splicenet.io.annotation import Annotation
from splicenet.io.genome import Genome
from splicenet.scoring.deltas import Deltas, largest_deltas
from splicenet.scoring.effect import OK, Effect
from splicenet.scoring.targets import Target, Targets
from splicenet.scoring.windows import Run, Windows, group_runs, make_batch

CHUNK = 16_384
"""Alleles that are sorted and planned together. Unsorted input shares work only within a chunk."""

Payload = TypeVar("Payload")
Progress = Callable[[int], object]


@dataclass
class _Chunk(Generic[Payload]):
    payload: Payload
    variants: Sequence[Variant]
    found: list[list[Target] | str]
    values: dict[Target, list[Any]] = field(default_factory=dict)
    batches: int = 0

    def effects(self) -> list[list[Effect]]:
        values = self.values
        return [
            [Effect(*variant, None, None, None, found)]
            if isinstance(found, str)
            else [Effect(*variant, (t := target.transcript).gene, t.id, t.strand, OK, *values[target]) for target in found]
            for variant, found in zip(self.variants, self.found, strict=True)
        ]


class Scorer:
    """Scores variants against one genome, annotation and model. `splicenet.open_scorer` makes one."""

    def __init__(
        self, predictor: Predictor, genome: Genome, annotation: Annotation, *, distance: int, mask: bool = False, as_spliceai: bool = False
    ) -> None:
        self.predictor, self.genome, self.annotation = predictor, genome, annotation
        self.distance, self.mask, self.as_spliceai = distance, mask, as_spliceai
        # SpliceAI's format rounds to two decimals, which must not be a second rounding that shows.
        self.decimals = 6 if as_spliceai else 4

    def __enter__(self) -> "Scorer":
        return self

    def __exit__(self, *_: object) -> None:
        self.predictor.close()

    def provenance(self) -> dict[str, object]:
        """All that a score depends on."""
        return {
            "Version": __version__,
            "Model": self.predictor.name,
            "ModelSHA256": self.predictor.digest,
            "Annotation": self.annotation.path.name,
            "AnnotationSHA256": self.annotation.digest,
            "Transcripts": ",".join(self.annotation.choice),
            "Genome": self.genome.path.name,
            "Distance": self.distance,
            "Mask": int(self.mask),
            "Format": "spliceai" if self.as_spliceai else "splicenet",
        }

    def score(self, variants: Iterable[tuple[str, int, str, str]]) -> list[Effect]:
        """One effect for each `(chrom, pos, ref, alt)` and transcript, in input order. `pos` is 1-based."""
        alleles = (Variant(str(chrom), int(pos), ref, alt) for chrom, pos, ref, alt in variants)
        chunks = ((None, chunk) for chunk in iter(lambda: list(islice(alleles, CHUNK)), []))
        return [effect for _, results in self.stream(chunks) for effects in results for effect in effects]

    def stream(
        self, chunks: Iterable[tuple[Payload, Sequence[Variant]]], progress: Progress = lambda alleles: None
    ) -> Iterator[tuple[Payload, list[list[Effect]]]]:
        """Each chunk's payload with the effects of each of its variants. The next is read while one is scored."""
        targets = Targets(self.genome, self.annotation, distance=self.distance, as_spliceai=self.as_spliceai)
        waits: deque[Callable[[], None]] = deque()
        previous: _Chunk[Payload] | None = None

        def finish(chunk: _Chunk[Payload]) -> tuple[Payload, list[list[Effect]]]:
            while chunk.batches:
                waits.popleft()()
            return chunk.payload, chunk.effects()

        for payload, variants in chunks:
            chunk = _Chunk(payload, variants, [targets.find(variant) for variant in variants])
            targets.check_build()
            distinct = dict.fromkeys(target for found in chunk.found if not isinstance(found, str) for target in found)
            progress(len(variants) - len(distinct))
            for runs in group_runs(distinct, self.predictor.context, self.predictor.limits):
                waits.append(self._submit(runs, chunk, progress))
                if len(waits) > self.predictor.depth:
                    waits.popleft()()
            if previous:
                yield finish(previous)
            previous = chunk
        if previous:
            yield finish(previous)

    def _submit(self, runs: list[Run], chunk: _Chunk[Any], progress: Progress) -> Callable[[], None]:
        batch, windows, annotated = make_batch(runs, self.genome, self.predictor.context)

        def reduce(tracks: Tracks) -> Deltas:
            return largest_deltas(tracks, windows, annotated, mask=self.mask)

        wait = self.predictor.submit(batch, reduce)
        chunk.batches += 1

        def collect() -> None:
            rows = self._rows(wait(), windows)
            chunk.values.update(zip((target for run in runs for target in run.targets), rows, strict=True))
            chunk.batches -= 1
            progress(len(rows))

        return collect

    def _rows(self, deltas: Deltas, windows: Windows) -> list[list[Any]]:
        """The values of each target's `Effect`, from `score` on."""

        def rounded(values: Any) -> Any:
            return np.round(values.astype(np.float64), self.decimals)

        delta = rounded(deltas.delta)
        # SpliceAI's format has a position even for a delta of 0.
        shown = (delta > 0) | self.as_spliceai
        pairs = rounded(np.stack([deltas.ref, deltas.alt], axis=2).reshape(-1, 8))
        columns = [
            delta.max(axis=1),
            delta,
            np.where(shown, windows.lo[:, None] + deltas.offset + 1, None),  # type: ignore[call-overload]
            np.where(np.repeat(shown, 2, axis=1), pairs, None),  # type: ignore[call-overload]
            rounded(deltas.masked_score),
            np.where(np.isnan(deltas.spread), None, rounded(deltas.spread)),  # type: ignore[call-overload]
        ]
        rows: list[list[Any]] = np.column_stack(columns).tolist()
        return rows
