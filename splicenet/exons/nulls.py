"""The distribution of a component's score on background sequence, and p-values from it.

A null is the score's quantiles at fixed steps of the normal deviate z, so its tails are as well
resolved as its middle. Beyond the last step, z goes on in a straight line.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from splicenet.core.encoding import Bases, Doubles, Ints
from splicenet.core.errors import DataError
from splicenet.exons.coding import Coding, Frames

Z = np.linspace(-3.5, 3.5, 57)
_LENGTHS = np.unique(np.geomspace(3, 3000, 31).astype(np.int64))
_SAMPLES, _FEWEST_FRAMES = 100_000, 1000
LEAST_CODING_P = 1e-4
"""About the resolution of the null. Without it, every fragment of a long exon would outrank a short real one."""


@dataclass(frozen=True)
class Null:
    quantiles: Doubles

    @classmethod
    def of(cls, scores: Doubles, *, normal: bool = False) -> "Null":
        return cls(scores.mean() + scores.std() * Z if normal else np.quantile(scores, special.ndtr(Z)))

    def p(self, scores: Doubles) -> Doubles:
        """The chance of at least each score."""
        q = self.quantiles
        slope = (Z[-1] - Z[-7]) / max(q[-1] - q[-7], 1e-9)
        return np.asarray(special.ndtr(-np.interp(scores, q, Z) - slope * np.maximum(scores - q[-1], 0)))


@dataclass(frozen=True)
class CodingNull:
    """A null for each length, of stretches with no stop in frame, since only those become candidates."""

    lengths: Ints
    means: Doubles
    deviations: Doubles
    quantiles: Doubles
    """(lengths, steps), of the standardised score."""

    @classmethod
    def of(
        cls, chain: Coding, background: Bases, generator: np.random.Generator, *, normal: bool = False
    ) -> "CodingNull":
        frames, rows = Frames(chain, background), []
        for length in _LENGTHS:
            parts, stretches = [], 0
            for frame, stops in enumerate(frames.stops):
                # A stretch may begin one base into a stop, and end two bases into the next.
                room = np.maximum(np.diff(stops[:-1]) + 2 - length, 0)
                if room.any():
                    ends, drawn = np.cumsum(room), np.sort(generator.integers(room.sum(), size=_SAMPLES // 3))
                    which = ends.searchsorted(drawn, side="right")
                    starts = stops[which] + ends[which] - drawn
                    parts.append(frames.score(frame, starts, np.minimum(starts + length, len(background))))
                    stretches += int(np.count_nonzero(room))
            if stretches < _FEWEST_FRAMES:
                break
            scores = np.concatenate(parts)
            rows.append(
                (
                    length,
                    scores.mean(),
                    scores.std(),
                    Null.of((scores - scores.mean()) / scores.std(), normal=normal).quantiles,
                )
            )
        if len(rows) < 5:
            raise DataError(
                f"{len(background):,} bases of introns are too few to tell coding sequence from. Give more genes."
            )
        return cls(*map(np.array, zip(*rows, strict=True)))

    def p(self, scores: Doubles, lengths: Ints) -> Doubles:
        """Past the longest known length, the mean and the deviation grow as they did before it."""
        every, known = np.arange(lengths.max(initial=1) + 1).clip(1), self.lengths
        beyond = np.maximum(every / known[-1], 1)
        power = np.clip(np.log(self.deviations[-1] / self.deviations[-4]) / np.log(known[-1] / known[-4]), 0.5, 1)
        mean, deviation = (
            np.interp(every, known, self.means) * beyond,
            np.interp(every, known, self.deviations) * beyond**power,
        )
        standard = (scores - mean[lengths]) / deviation[lengths]
        nearest = np.sqrt(known[:-1] * known[1:]).searchsorted(every).astype(np.uint8)[lengths]
        p = np.empty(len(scores))
        for i, quantiles in enumerate(self.quantiles):
            rows = np.flatnonzero(nearest == i)
            p[rows] = Null(quantiles).p(standard[rows])
        return np.maximum(p, LEAST_CODING_P)
