"""`splicenet scan`: the splice sites of genes, regions and plain sequences."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from splicenet.core.encoding import SITE_TYPES, Floats, N, encode
from splicenet.core.errors import DataError, UsageError
from splicenet.core.interval import Interval
from splicenet.core.settings import resolve
from splicenet.core.transcript import Transcript
from splicenet.engine.predictor import Predictor
from splicenet.io.files import STANDARD_STREAM, PathLike, refuse_overwrite
from splicenet.io.genome import Genome
from splicenet.io.tables import WriteRows, table_writer
from splicenet.io.tracks import bed_writer, bedgraph_writer, bigwig_writer
from splicenet.scoring.sites import Piece, Scores, genome_piece, piece_length, score_pieces, score_sequences, split
from splicenet.workflows.inputs import open_annotation, open_predictor, output_format
from splicenet.workflows.progress import progress_bar

log = logging.getLogger(__name__)

FORMATS = (".tsv", ".tsv.gz", ".parquet", ".bed", ".bedgraph", ".bg", ".bigwig", ".bw")
COLUMNS: dict[str, type] = {"chrom": str, "pos": int, "strand": str, "gene": str, "site": str, "score": float, "transcript": str}

Stretch = tuple[Interval, Transcript | None]


class Site(NamedTuple):
    """An acceptor, the first base of an exon, or a donor, the last. `pos` is 1-based."""

    chrom: str
    pos: int
    strand: str
    gene: str | None
    site: str
    score: float
    transcript: str | None


def _stretches(s: SimpleNamespace, genome: Genome) -> list[Stretch]:
    """What to scan, in the genome's order. Without a transcript, it is both strands."""
    region = s.region and genome.locate(Interval.parse(s.region))
    if not s.annotation:
        if s.gene:
            raise UsageError("--gene needs an annotation: add -A")
        return [(whole, None) for whole in ([region] if region else [Interval(name, 0, n) for name, n in genome.lengths.items()])]
    annotation = open_annotation(s, genome)
    stretches: list[Stretch] = []
    for transcript in annotation.of_genes(s.gene) if s.gene else annotation.transcripts:
        span = transcript.span
        within = region or Interval(span.contig, 0, genome.lengths[span.contig])
        if span.overlaps(within):
            stretches.append((Interval(span.contig, max(span.start, within.start), min(span.end, within.end), span.strand), transcript))
    return stretches


def _sites(result: Scores[Stretch], min_score: float) -> list[Site]:
    interval, transcript = result.label
    scores = result.scores if interval.strand == "+" else result.scores[:, ::-1]
    offsets, kinds = np.nonzero(scores.T >= min_score)
    values = np.round(scores[kinds, offsets].astype(np.float64), 6).tolist()
    gene, name = (transcript.gene, transcript.id) if transcript else (None, None)
    return [
        Site(interval.contig, pos, interval.strand, gene, SITE_TYPES[kind], value, name)
        for pos, kind, value in zip((interval.start + 1 + offsets).tolist(), kinds.tolist(), values, strict=True)
    ]


def _scan(s: SimpleNamespace, genome: Genome, predictor: Predictor) -> Iterator[list[Site]]:
    stretches, context = _stretches(s, genome), predictor.context
    with progress_bar("bases", sum(len(interval) for interval, _ in stretches)) as bar:

        def pieces() -> Iterator[Piece[Stretch]]:
            for interval, transcript in stretches:
                for part in split(interval, piece_length(predictor)):
                    bar.update(len(part))
                    for strand in part.strand if transcript else "+-":
                        stranded = Interval(part.contig, part.start, part.end, strand)
                        piece = genome_piece((stranded, transcript), genome, stranded, transcript, context)
                        if piece.bases[context : context + len(part)].min() < N:
                            yield piece

        forward: list[Site] = []
        for result in score_pieces(predictor, pieces()):
            sites, (interval, transcript) = _sites(result, s.min_score), result.label
            if transcript:
                yield sites
            elif interval.strand == "+":
                forward = sites
            else:
                yield sorted(forward + sites, key=lambda site: site.pos)


def _writer(path: str, genome: Genome, predictor: Predictor) -> AbstractContextManager[WriteRows]:
    extension = output_format(path, FORMATS, stream=".tsv")
    if extension == ".bed":
        return bed_writer(path)
    if extension in (".bedgraph", ".bg"):
        return bedgraph_writer(path)
    if extension in (".bigwig", ".bw"):
        return bigwig_writer(path, genome.lengths)
    return table_writer(path, COLUMNS, provenance={"Model": predictor.name, "ModelSHA256": predictor.digest}, float_format="%.6f")


def scan(genome: PathLike, output: PathLike, **settings: Any) -> int:
    """Write the sites of a FASTA, or of its `annotation`, `gene` or `region`, and return how many there are."""
    s = resolve("scan", {"genome": genome, "output": output, **settings})
    refuse_overwrite(s.output, [s.genome, s.annotation])
    count, sequence = 0, Genome(s.genome)
    with open_predictor(s) as predictor, _writer(s.output, sequence, predictor) as write:
        for sites in _scan(s, sequence, predictor):
            write(sites)
            count += len(sites)
    log.info("%s sites score %s or more with model %s", f"{count:,}", s.min_score, predictor.name)
    return count


def find_sites(genome: PathLike, **settings: Any) -> list[Site]:
    """The sites that `scan` would write."""
    s = resolve("scan", {"genome": genome, "output": STANDARD_STREAM, **settings})
    with open_predictor(s) as predictor:
        return [site for sites in _scan(s, Genome(s.genome), predictor) for site in sites]


def scan_sequences(sequences: list[str], **settings: Any) -> list[Floats]:
    """For each DNA or RNA sequence, (2, length) acceptor and donor probabilities on the strand given."""
    if isinstance(sequences, str):
        raise UsageError("give a list of sequences, even for one")
    for number, sequence in enumerate(sequences, 1):
        if not (sequence.isascii() and sequence.isalpha()):
            raise DataError(f"sequence {number} is empty or has characters other than letters")
    with open_predictor(resolve("model", settings)) as predictor:
        return list(score_sequences(predictor, map(encode, sequences)))
