"""Hand-made alignments and count tables."""

import re
from itertools import pairwise

import numpy as np
import pysam

LENGTHS = {"1": 5000, "2": 5000}
TRANSCRIPTS = {
    # A cassette exon, and a second gene on the other strand over its last exon.
    "A.long": ("A", "1", "+", [(100, 200), (300, 360), (500, 700)]),
    "A.short": ("A", "1", "+", [(100, 200), (500, 700)]),
    "B.1": ("B", "1", "-", [(650, 800), (900, 1000)]),
    "C.spliced": ("C", "2", "-", [(100, 300), (400, 600)]),
    "C.retained": ("C", "2", "-", [(100, 600)]),
}


def write_gtf(path, transcripts=TRANSCRIPTS, prefix=""):
    path.write_text(
        "".join(
            f'{prefix}{contig}\tx\texon\t{a + 1}\t{b}\t.\t{strand}\t.\tgene_id "{gene}"; transcript_id "{name}";\n'
            for name, (gene, contig, strand, exons) in transcripts.items()
            for a, b in exons
        )
    )
    return path


def cigar(*blocks):
    """The start and CIGAR of aligned blocks."""
    gaps = [f"{after[0] - before[1]}N" for before, after in pairwise(blocks)]
    return blocks[0][0], "".join(f"{b - a}M{gap}" for (a, b), gap in zip(blocks, [*gaps, ""], strict=True))


def single(contig, *blocks, flag=0, quality=255, tags=""):
    return [(flag, contig, *cigar(*blocks), quality, 0, tags)]


def pair(contig, left, right, *, first_is_left=True, extra=0, quality=255, tags=""):
    flags = (99, 147) if first_is_left else (163, 83)
    ends = cigar(*left), cigar(*right)
    return [(flags[i] | extra, contig, *ends[i], quality, ends[1 - i][0] + 1, tags) for i in (0, 1)]


def write_bam(path, fragments, *, lengths=LENGTHS, sort=True):
    header = pysam.AlignmentHeader.from_dict(
        {
            "HD": {"VN": "1.6", "SO": "coordinate" if sort else "unsorted"},
            "SQ": [{"SN": name, "LN": length} for name, length in lengths.items()],
        }
    )
    reads = []
    for number, fragment in enumerate(fragments):
        for flag, contig, start, text, quality, mate, tags in fragment:
            bases = "A" * sum(map(int, re.findall(r"(\d+)[MIS]", text)))
            fields = [f"r{number}", flag, contig, start + 1, quality, text, "=" if mate else "*", mate, 0, bases, "*"]
            reads.append(pysam.AlignedSegment.fromstring("\t".join(map(str, fields + tags.split())), header))
    if sort:
        reads.sort(key=lambda read: (read.reference_id, read.reference_start))
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for read in reads:
            file.write(read)
    if sort:
        pysam.index(str(path))
    return path


def write_rows(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def column(rows, name):
    return np.array([float(row[name]) if row[name] not in ("", "NA") else np.nan for row in rows])
