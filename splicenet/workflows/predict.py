"""`splicenet predict`: score a file of variants."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from splicenet.core.settings import resolve, subset
from splicenet.core.variant import Variant
from splicenet.io.files import PathLike, refuse_overwrite
from splicenet.io.tables import table_writer
from splicenet.io.vcf import INFO, Record, VcfReader
from splicenet.io.vcf_writer import vcf_writer, with_header_lines, with_info
from splicenet.scoring.effect import COLUMNS, OK, Effect
from splicenet.scoring.info import NativeInfo, SpliceAiInfo
from splicenet.scoring.scorer import CHUNK, Scorer
from splicenet.workflows.inputs import open_scorer, output_format
from splicenet.workflows.progress import progress_bar

log = logging.getLogger(__name__)

VCF_FORMATS = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")
TABLE_FORMATS = (".tsv", ".tsv.gz", ".parquet")
_CHUNK_CHARACTERS = 1 << 27

Sink = Callable[[Sequence[Record], list[list[Effect]]], None]


def in_chunks(records: Iterable[Record]) -> Iterator[tuple[list[Record], list[Variant]]]:
    """Records and their alleles, in chunks of bounded size however many samples there are."""
    chunk: list[Record] = []
    variants: list[Variant] = []
    size = 0
    for record in records:
        chunk.append(record)
        variants += record.variants
        size += sum(map(len, record.fields))
        if len(variants) >= CHUNK or size >= _CHUNK_CHARACTERS:
            yield chunk, variants
            chunk, variants, size = [], [], 0
    if chunk:
        yield chunk, variants


@contextmanager
def _vcf_sink(path: str, scorer: Scorer, header: Sequence[str]) -> Iterator[Sink]:
    info = SpliceAiInfo() if scorer.as_spliceai else NativeInfo()
    with vcf_writer(path, with_header_lines(header, info.header_lines(scorer.provenance()))) as write:

        def sink(records: Sequence[Record], results: list[list[Effect]]) -> None:
            lines, at = [], 0
            for fields, variants in records:
                effects = results[at] if len(variants) == 1 else list(chain(*results[at : at + len(variants)]))
                at += len(variants)
                fields[INFO] = with_info(fields[INFO], info.tags, info.text(effects))
                lines.append("\t".join(fields))
            write(lines)

        yield sink


@contextmanager
def _table_sink(path: str, scorer: Scorer) -> Iterator[Sink]:
    with table_writer(path, COLUMNS, provenance=scorer.provenance(), float_format=f"%.{scorer.decimals}f") as write:
        yield lambda _, results: write(list(chain.from_iterable(results)))


def summary(counts: Counter[str]) -> str:
    reasons = ", ".join(f"{count:,} {status}" for status, count in counts.most_common() if status != OK)
    return f"{counts[OK]:,} alleles scored, {counts.total() - counts[OK]:,} unscored" + (f" ({reasons})" if reasons else "")


def predict(input: PathLike, output: PathLike, genome: PathLike, annotation: PathLike, **settings: Any) -> Counter[str]:
    """Score a VCF or BCF into VCF, BCF, TSV or Parquet, and return the number of alleles of each status.

    `settings` are the command's other keys, such as `model`, `distance` and `mask`.
    """
    s = resolve("predict", {"input": input, "output": output, "genome": genome, "annotation": annotation, **settings})
    as_vcf = output_format(s.output, VCF_FORMATS + TABLE_FORMATS, stream=".vcf") in VCF_FORMATS
    refuse_overwrite(s.output, [s.input, s.genome, s.annotation])
    counts: Counter[str] = Counter()
    with (
        open_scorer(**subset(s, "scoring")) as scorer,
        VcfReader(s.input) as reader,
        _vcf_sink(s.output, scorer, reader.header) if as_vcf else _table_sink(s.output, scorer) as sink,
        progress_bar("alleles") as bar,
    ):

        def chunks() -> Iterator[tuple[list[Record], list[Variant]]]:
            read = 0
            for chunk in in_chunks(reader):
                read += len(chunk[1])
                bar.total = (fraction := reader.fraction_read) and round(read / fraction)
                yield chunk

        for records, results in scorer.stream(chunks(), bar.update):
            sink(records, results)
            counts.update([effects[0].status for effects in results])
    log.info("%s\n%s", " ".join(f"{key}={value}" for key, value in scorer.provenance().items()), summary(counts))
    return counts
