"""Alternative splicing events, from a gene's exons and from its annotated and observed introns."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, product
from typing import NamedTuple

from splicenet.core.transcript import Span

SKIPPED_EXON, DONOR, ACCEPTOR, EXCLUSIVE, RETAINED, COMPLEX = "SE", "A5SS", "A3SS", "MXE", "RI", "complex"

_LONGEST_NOVEL_EXON = 500


class Event(NamedTuple):
    kind: str
    inclusion: tuple[Span, ...]
    """The introns of the form that includes the sequence. A retained intron has none."""
    skipping: tuple[Span, ...]
    novel: bool


class _Graph:
    def __init__(self, exons: Collection[Span], annotated: Collection[Span], novel: Collection[Span]) -> None:
        self.exons, self.annotated, self.introns = exons, annotated, sorted({*annotated, *novel})
        self.by_start: dict[int, list[Span]] = defaultdict(list)
        self.by_end: dict[int, list[Span]] = defaultdict(list)
        for intron in self.introns:
            self.by_start[intron[0]].append(intron)
            self.by_end[intron[1]].append(intron)

    def event(self, kind: str, inclusion: tuple[Span, ...], skipping: tuple[Span, ...]) -> Event:
        return Event(kind, inclusion, skipping, any(intron not in self.annotated for intron in inclusion + skipping))

    def unspliced(self, lo: int, hi: int, *, novel: bool) -> bool:
        """Whether lo:hi can be part of one exon."""
        if any(start <= lo and hi <= end for start, end in self.exons):
            return True
        return novel and hi - lo <= _LONGEST_NOVEL_EXON and not any(lo < a and b < hi for a, b in self.introns)

    def cassettes(self, start: int, end: int) -> list[tuple[Span, Span]]:
        """The pairs of introns that lead from `start` to `end` over one exon."""
        return [
            (a, b)
            for a, b in product(self.by_start[start], self.by_end[end])
            if a[1] < b[0]
            and (
                (a[1], b[0]) in self.exons
                or (not (a in self.annotated and b in self.annotated) and self.unspliced(a[1], b[0], novel=True))
            )
        ]

    def exon_events(self) -> Iterator[Event]:
        starts, ends = ([at for at, own in by.items() if len(own) > 1] for by in (self.by_start, self.by_end))
        for start, end in product(starts, ends):
            cassettes = self.cassettes(start, end)
            if (start, end) in self.by_start[start]:
                yield from (self.event(SKIPPED_EXON, pair, ((start, end),)) for pair in cassettes)
            for first, second in combinations(cassettes, 2):
                if first[1][0] <= second[0][1] and (first[1][0], second[0][1]) not in self.by_start[first[1][0]]:
                    yield self.event(EXCLUSIVE, first, second)

    def site_events(self, minus: bool) -> Iterator[Event]:
        """The shorter intron leaves the longer exon, and so is the inclusion form."""
        for side, shared in enumerate((self.by_end, self.by_start)):
            for pair in (pair for own in shared.values() for pair in combinations(own, 2)):
                (lo, hi), (shorter, longer) = (one[side] for one in pair), pair if side else pair[::-1]
                novel = any(intron not in self.annotated for intron in pair)
                # The longer exon goes on past the shorter one's site.
                if self.unspliced(lo - (1 - side), hi + side, novel=False) or (
                    novel and self.unspliced(lo, hi, novel=True) and not self._ends_an_exon(lo, hi, side)
                ):
                    yield self.event(ACCEPTOR if side != minus else DONOR, (shorter,), (longer,))

    def _ends_an_exon(self, lo: int, hi: int, side: int) -> bool:
        return any(lo < intron[1 - side] < hi for intron in self.introns)

    def clusters(self) -> Iterator[list[Span]]:
        """Introns that are linked by shared sites."""
        left = set(self.introns)
        for seed in self.introns:
            if seed in left:
                left.remove(seed)
                cluster = [seed]
                for start, end in cluster:
                    cluster += (more := left.intersection(self.by_start[start] + self.by_end[end]))
                    left -= more
                yield sorted(cluster)


def find_events(
    exons: Collection[Span], annotated: Collection[Span], novel: Collection[Span], *, minus: bool
) -> list[Event]:
    """A retained intron is one that an exon spans or, as a novel event, one that no exon overlaps.

    Where linked introns are more than one simple event, each is also a complex event against those that share a site.
    """
    graph = _Graph(exons, annotated, novel)
    events = [*graph.exon_events(), *graph.site_events(minus)]
    simple = [{*event.inclusion, *event.skipping} for event in events]
    if minus:
        events = [e._replace(inclusion=e.skipping, skipping=e.inclusion) if e.kind == EXCLUSIVE else e for e in events]
    for cluster in graph.clusters():
        if len(cluster) > 1 and not any(introns.issuperset(cluster) for introns in simple):
            for intron in cluster[: 1 if len(cluster) == 2 else None]:
                rivals = tuple(one for one in cluster if one != intron and (one[0] == intron[0] or one[1] == intron[1]))
                events.append(graph.event(COMPLEX, (intron,), rivals))
    for start, end in sorted(annotated):
        overlapping = [exon for exon in exons if exon[0] < end and start < exon[1]]
        if not overlapping or any(lo < start and end < hi for lo, hi in overlapping):
            events.append(Event(RETAINED, (), ((start, end),), not overlapping))
    return events
