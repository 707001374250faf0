"""`Variant`, one allele as it was written, and `Change`, what it does to the DNA."""

from collections.abc import Callable
from os.path import commonprefix
from typing import NamedTuple

MAX_ALLELE = 50_000
"""The longest allele, and the longest repeat along which an indel may slide."""

Reader = Callable[[int, int], str]
"""Upper-case reference bases `start:end` of one contig, with N beyond its ends."""


class Variant(NamedTuple):
    """One allele as a VCF gives it. `pos` is 1-based."""

    chrom: str
    pos: int
    ref: str
    alt: str


class Change(NamedTuple):
    """Reference bases `start:end` (0-based, forward) become `alt`.

    An insertion or deletion gives the same DNA when moved up to `slide` bases to the right.
    """

    start: int
    end: int
    alt: str
    slide: int = 0

    @property
    def shift(self) -> int:
        """The change in length."""
        return len(self.alt) - (self.end - self.start)

    def moved(self, bases: int) -> "Change":
        """The equivalent placement `bases` to the right, at most `slide`."""
        turn = bases % len(self.alt) if self.alt else 0
        return Change(self.start + bases, self.end + bases, self.alt[turn:] + self.alt[:turn], self.slide - bases)


def _repeat_length(unit: str, read: Callable[[int], str]) -> int:
    """How far `read(n)`, the n bases next to an indel, goes on repeating `unit`."""
    size = 16
    while True:
        matched = len(commonprefix([read(size), (unit * (size // len(unit) + 1))[:size]]))
        if matched < size or size > MAX_ALLELE:
            return matched
        size *= 8


def normalise(start: int, ref: str, alt: str, read: Reader) -> Change:
    """The shortest, leftmost form of a change. Every spelling of it gives the same result."""
    if len(ref) == len(alt) == 1 or ref == alt:
        return Change(start, start + 1, alt[0])
    head = len(commonprefix([ref, alt]))
    ref, alt = ref[head:], alt[head:]
    tail = len(commonprefix([ref[::-1], alt[::-1]]))
    ref, alt = ref[: len(ref) - tail], alt[: len(alt) - tail]
    start += head
    end = start + len(ref)
    if ref and alt:
        return Change(start, end, alt)
    unit = ref or alt
    left = _repeat_length(unit[::-1], lambda size: read(start - size, start)[::-1])
    right = _repeat_length(unit, lambda size: read(end, end + size))
    return Change(start, end, alt, right).moved(-left)
