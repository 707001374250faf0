"""Site scores along sequences of any length, a piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from splicenet.core.encoding import Bases, Floats, N
from splicenet.core.interval import Interval
from splicenet.core.transcript import Transcript
from splicenet.engine.backend import to_host
from splicenet.engine.batch import Batch
from splicenet.engine.predictor import Predictor, Tracks
from splicenet.io.genome import Genome
from splicenet.scoring.windows import gene_bounds

Label = TypeVar("Label")


@dataclass(frozen=True)
class Piece(Generic[Label]):
    """Bases to score, with the predictor's context on both sides."""

    label: Label
    bases: Bases
    gene: tuple[int, int]
    """Where the gene lies, counted from the first scored base."""


@dataclass(frozen=True)
class Scores(Generic[Label]):
    label: Label
    scores: Floats
    """(2, positions), along the piece's strand."""
    raw: Floats | None


def piece_length(predictor: Predictor) -> int:
    """A run without edits keeps only a few layers at a time, so it may be longer than the limit."""
    return max(predictor.limits.bases, 8 * predictor.context)


def split(interval: Interval, length: int) -> list[Interval]:
    """Nearly equal parts, none longer than `length`, in forward order."""
    size = -(-len(interval) // max(-(-len(interval) // length), 1)) or 1
    starts = range(interval.start, interval.end, size)
    return [Interval(interval.contig, start, min(start + size, interval.end), interval.strand) for start in starts]


def genome_piece(label: Label, genome: Genome, interval: Interval, transcript: Transcript | None, context: int) -> Piece[Label]:
    gene = gene_bounds(interval, transcript) if transcript else (-context, len(interval) + context)
    return Piece(label, genome.fetch(interval.widened(context)), gene)


def score_pieces(predictor: Predictor, pieces: Iterable[Piece[Label]]) -> Iterator[Scores[Label]]:
    """The scores of each piece, in order. A base that is N is no site, and scores 0."""
    context = predictor.context

    def unpack(group: list[Piece[Label]], tracks: Tracks) -> list[Scores[Label]]:
        own = [piece.bases[context : len(piece.bases) - context] for piece in group]
        ends = np.cumsum([len(bases) for bases in own])[:-1]
        scores = np.split(to_host(tracks.mean) * (np.concatenate(own) != N), ends, axis=1)
        raws = [None] * len(group) if tracks.raw is None else np.split(tracks.raw, ends, axis=1)
        return [Scores(piece.label, *values) for piece, *values in zip(group, scores, raws, strict=True)]

    def submit(group: list[Piece[Label]]) -> Callable[[], list[Scores[Label]]]:
        batch = Batch([piece.bases for piece in group], context, genes=[piece.gene for piece in group])
        return predictor.submit(batch, partial(unpack, group))

    def groups() -> Iterator[list[Piece[Label]]]:
        group: list[Piece[Label]] = []
        size = 0
        for piece in pieces:
            if group and size + len(piece.bases) > predictor.limits.bases:
                yield group
                group, size = [], 0
            group.append(piece)
            size += len(piece.bases)
        if group:
            yield group

    for results in predictor.ahead(map(submit, groups())):
        yield from results


def score_sequences(predictor: Predictor, sequences: Iterable[Bases]) -> Iterator[Floats]:
    """(2, length) scores for each sequence, which must not be empty. There is N beyond its ends."""
    context = predictor.context

    def pieces() -> Iterator[Piece[bool]]:
        for bases in sequences:
            padded = np.pad(bases, context, constant_values=N)
            for part in split(Interval("", 0, len(bases)), piece_length(predictor)):
                yield Piece(part.end == len(bases), padded[part.start : part.end + 2 * context], (-part.start, len(bases) - part.start))

    parts = []
    for result in score_pieces(predictor, pieces()):
        parts.append(result.scores)
        if result.label:
            yield np.concatenate(parts, axis=1)
            parts = []
