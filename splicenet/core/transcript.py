"""`Transcript`: the one source of splice sites for labels and masks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from splicenet.core.interval import Interval

Span = tuple[int, int]

_COPY_DISTANCE = 100_000


@dataclass(frozen=True, eq=False)
class Transcript:
    """Coordinates are 0-based, half-open and forward, and exons are in forward order."""

    id: str
    gene: str
    gene_id: str
    contig: str
    strand: str
    exons: tuple[Span, ...]
    cds: Span | None = None
    rank: int = 0
    """2 for MANE Select, 1 for the annotation's canonical transcript, otherwise 0."""
    detailed: bool = True
    """False where the annotation gives neither a transcript id nor a CDS, as SpliceAI's table does not."""

    @cached_property
    def span(self) -> Interval:
        return Interval(self.contig, self.exons[0][0], self.exons[-1][1], self.strand)

    @property
    def introns(self) -> list[Span]:
        return [(before[1], after[0]) for before, after in pairwise(self.exons)]

    @property
    def coding_exons(self) -> list[Span]:
        lo, hi = self.cds or (0, 0)
        return [(max(start, lo), min(end, hi)) for start, end in self.exons if start < hi and lo < end]

    @cached_property
    def sites(self) -> tuple[list[int], list[int]]:
        """The acceptors and the donors, each in forward order."""
        pairs = [intron_sites(intron, self.strand) for intron in self.introns]
        return [acceptor for acceptor, _ in pairs], [donor for _, donor in pairs]


def gene_span(isoforms: list[Transcript]) -> Interval:
    spans = [transcript.span for transcript in isoforms]
    return Interval(
        spans[0].contig, min(span.start for span in spans), max(span.end for span in spans), spans[0].strand
    )


def intron_sites(intron: Span, strand: str) -> tuple[int, int]:
    """An intron's acceptor and donor: the first base of the next exon, and the last of the one before."""
    start, end = intron
    return (end, start - 1) if strand == "+" else (start - 1, end)


def merge_spans(spans: list[Span]) -> tuple[Span, ...]:
    """Sorted spans, with those that overlap or touch joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)


def preference(transcript: Transcript) -> tuple[int, int, int, int, str]:
    """Sorts a gene's transcripts: MANE Select, canonical, longest coding, longest spliced, most exons, then by id."""
    coding, spliced = (
        sum(end - start for start, end in spans) for spans in (transcript.coding_exons, transcript.exons)
    )
    return -transcript.rank, -coding, -spliced, -len(transcript.exons), transcript.id


def genes(transcripts: Iterable[Transcript]) -> Iterator[list[Transcript]]:
    """Transcripts grouped by gene. Copies of a gene that share an id but lie far apart stay apart."""
    by_id = defaultdict(list)
    for transcript in transcripts:
        by_id[transcript.contig, transcript.strand, transcript.gene_id].append(transcript)
    for group in by_id.values():
        locus: list[Transcript] = []
        end = 0
        for transcript in sorted(group, key=lambda transcript: transcript.exons[0]):
            if locus and transcript.exons[0][0] >= end + _COPY_DISTANCE:
                yield locus
                locus = []
            locus.append(transcript)
            end = max(end, transcript.exons[-1][1])
        yield locus
