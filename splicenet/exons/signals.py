"""The four boundary signals of a coding exon, each scored by a real and a background position matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from splicenet.baselines.motifs import contexts, windows_at
from splicenet.core.encoding import Bases, Doubles, Ints, N, site_motifs

ACCEPTOR, DONOR, START, STOP = SIGNALS = ("acceptor", "donor", "start", "stop")
WINDOWS = {ACCEPTOR: (30, 26), DONOR: (12, 3), START: (16, 10), STOP: (12, 5)}
"""The width of each window, and the index in it of the exon's first or last base."""


def codons(bases: Bases) -> Bases:
    """The three bases from each position on, as a number in base 5."""
    padded = np.pad(bases, (0, 2), constant_values=N)
    return 25 * padded[:-2] + 5 * padded[1:-1] + padded[2:]


def is_stop(codon: Bases) -> NDArray[np.bool_]:
    return np.asarray((codon == 75) | (codon == 77) | (codon == 85))  # TAA, TAG and TGA


def signal_places(bases: Bases) -> dict[str, Ints]:
    """Where each signal's core is, given as the exon's first or last base."""
    splice, codon = site_motifs(np.pad(bases, 2, constant_values=N), np.arange(len(bases)) + 2), codons(bases)
    return {
        ACCEPTOR: np.flatnonzero(splice[0]),
        DONOR: np.flatnonzero(splice[1]),
        START: np.flatnonzero(codon == 17),  # ATG
        STOP: np.flatnonzero(is_stop(codon)) + 2,
    }


@dataclass(frozen=True)
class Signal:
    real: Doubles
    background: Doubles
    """(width, 1 or 4, 4): the frequency of each base, alone or after each other base."""
    index: int

    def __post_init__(self) -> None:
        for matrix in (self.real, self.background):
            if matrix.shape[1:] not in ((1, 4), (4, 4)) or not 0 <= self.index < len(matrix) == len(self.real):
                raise ValueError("its two matrices need as many rows of A, C, G and T, with the index among them")
            if not (matrix > 0).all():
                raise ValueError("its frequencies must be above 0")

    def score_windows(self, windows: Bases) -> Doubles:
        """The natural log of real over background. An N, and a base that is conditioned on one, add nothing."""
        cells = 5 * contexts(windows, 1) + windows
        table = np.zeros((len(self.real), 5, 5))
        table[:, :4, :4] = np.log(self.real / self.background)
        if self.real.shape[1] == self.background.shape[1] == 1:
            table[:, 4] = table[:, 0]
        return np.asarray(sum(row.ravel()[column] for row, column in zip(table, cells.T, strict=True)))

    def score(self, bases: Bases, places: Ints) -> Doubles:
        return self.score_windows(windows_at(bases, places, len(self.real), self.index))

    def simulate(self, count: int, generator: np.random.Generator, *, real: bool = False) -> Doubles:
        """The scores of windows that are drawn from one of the two models."""
        matrix, previous, columns = self.real if real else self.background, np.zeros(count, dtype=np.uint8), []
        for row in matrix.cumsum(axis=2):
            bounds = row[previous % len(row), :3]
            columns.append(previous := (generator.random((count, 1)) > bounds).sum(axis=1, dtype=np.uint8))
        return self.score_windows(np.stack(columns, axis=1))
