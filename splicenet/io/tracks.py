"""Scored sites as BED, bedGraph and bigWig."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from splicenet.io.files import PathLike, output_path, output_stream
from splicenet.io.tables import Row, WriteRows


@contextmanager
def bed_writer(path: PathLike) -> Iterator[WriteRows]:
    """BED6 from `chrom pos strand gene site score` rows. BED's score runs from 0 to 1000."""
    with output_stream(path) as file:

        def write(rows: Sequence[Row]) -> None:
            for chrom, pos, strand, gene, site, score, *_ in rows:
                name = "_".join([*(gene or "").split(), site])
                file.write(f"{chrom}\t{pos - 1}\t{pos}\t{name}\t{round(1000 * score)}\t{strand}\n".encode())

        yield write


@contextmanager
def _highest_by_position(write_contig: Any) -> Iterator[WriteRows]:
    """A signal has one value a base: the highest over site types, strands and genes. Rows come a contig at a time."""
    contig, parts = None, []

    def flush() -> None:
        if parts:
            positions, scores = np.concatenate(parts, axis=1)
            order = np.lexsort((-scores, positions))
            starts, first = np.unique(positions[order], return_index=True)
            write_contig(contig, starts.astype(np.int64) - 1, scores[order][first])
            parts.clear()

    def write(rows: Sequence[Row]) -> None:
        nonlocal contig
        if rows:
            if rows[0][0] != contig:
                flush()
            contig = rows[0][0]
            parts.append(np.array([(row[1], row[5]) for row in rows]).T)

    yield write
    flush()


@contextmanager
def bedgraph_writer(path: PathLike) -> Iterator[WriteRows]:
    with output_stream(path) as file:

        def write_contig(contig: str, starts: Any, scores: Any) -> None:
            file.writelines(f"{contig}\t{start}\t{start + 1}\t{score:g}\n".encode() for start, score in zip(starts, scores, strict=True))

        with _highest_by_position(write_contig) as write:
            yield write


@contextmanager
def bigwig_writer(path: PathLike, lengths: Mapping[str, int]) -> Iterator[WriteRows]:
    """Contigs must come in the order of `lengths`."""
    import pyBigWig

    with output_path(path) as draft, pyBigWig.open(str(draft), "w") as file:
        file.addHeader(list(lengths.items()))

        def write_contig(contig: str, starts: Any, scores: Any) -> None:
            file.addEntries(contig, starts.tolist(), values=scores.tolist(), span=1)

        with _highest_by_position(write_contig) as write:
            yield write
