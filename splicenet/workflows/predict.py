"""`splicenet predict`: score a file of variants."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from splicenet.core.errors import DataError, UsageError
from splicenet.core.settings import resolve, subset
from splicenet.core.variant import Variant
from splicenet.io.files import STANDARD_STREAM, PathLike, refuse_overwrite
from splicenet.io.genotypes import Sample
from splicenet.io.table_reader import Table, column_key, read_table
from splicenet.io.tables import column_types
from splicenet.io.variant_table import WANTED, coordinate_columns, has_variants, is_table, table_variants
from splicenet.io.vcf import Record, VcfReader
from splicenet.io.vcf_writer import info_declaration, info_text, new_header
from splicenet.scoring.effect import COLUMNS, Effect
from splicenet.scoring.haplotypes import Joint, joint_effects
from splicenet.scoring.scorer import CHUNK, Scorer
from splicenet.workflows.inputs import open_scorer
from splicenet.workflows.outputs import Layout, effect_sink, log_summary, writes_vcf
from splicenet.workflows.progress import progress_bar

_CHUNK_CHARACTERS = 1 << 27


def _in_chunks(
    records: Iterable[Record], may_cut_before: Callable[[Record], bool] | None
) -> Iterator[tuple[list[Record], list[Variant]]]:
    """Records and their alleles, in chunks of bounded size however many samples there are."""
    chunk: list[Record] = []
    variants: list[Variant] = []
    size = 0
    for record in records:
        if (not may_cut_before or may_cut_before(record)) and (len(variants) >= CHUNK or size >= _CHUNK_CHARACTERS):
            yield chunk, variants
            chunk, variants, size = [], [], 0
        chunk.append(record)
        variants += record.variants
        size += record.size
    if chunk:
        yield chunk, variants


def _with_haplotypes(
    scorer: Scorer, sample: Sample, records: list[Record], results: list[list[Effect]]
) -> list[list[Any]]:
    variants = [variant for record in records for variant in record.variants]
    joint = joint_effects(scorer, variants, [carriers for record in records for carriers in sample.haplotypes(record)])
    return [
        [effect + joint.get((allele, i), Joint()) for i, effect in enumerate(effects)]
        for allele, effects in enumerate(results)
    ]


def predict_vcf(scorer: Scorer, path: str, output: str, sample_name: str | None = None) -> Iterator[str]:
    """Yields each allele's status as it is written."""
    with VcfReader(path) as reader, progress_bar("alleles") as bar:
        if reader.build and scorer.genome.build not in (None, reader.build):
            raise DataError(
                f"the ##contig lines of {reader.name} are of the genome build {reader.build}, and the FASTA is "
                f"{scorer.genome}. Give the FASTA and annotation of that build, or mend those lines."
            )
        sample = Sample(reader, sample_name) if sample_name else None
        reach = scorer.predictor.context + scorer.distance

        def chunks() -> Iterator[tuple[list[Record], list[Variant]]]:
            read = 0
            for chunk in _in_chunks(reader, (lambda record: sample.starts_afresh(record, reach)) if sample else None):
                read += len(chunk[1])
                bar.total = (fraction := reader.fraction_read) and round(read / fraction)
                yield chunk

        with effect_sink(output, scorer, Layout(reader.header, column_types(Joint) if sample else {})) as sink:
            for records, results in scorer.stream(chunks(), bar.update):
                rows = iter(_with_haplotypes(scorer, sample, records, results) if sample else results)
                by_record = [
                    next(rows) if len(r.variants) == 1 else list(chain(*islice(rows, len(r.variants)))) for r in records
                ]
                sink([record.fields for record in records], by_record)
                yield from [effects[0].status for effects in results]


def _own_columns(table: Table) -> dict[str, int]:
    """The user's columns that we do not replace, under names that do not clash with ours."""
    kept: dict[str, int] = {}
    for index in sorted(set(range(len(table.columns))) - set(coordinate_columns(table))):
        name = table.columns[index] or f"column_{index + 1}"
        while column_key(name) in COLUMNS or name in kept:
            name = f"input_{name}"
        kept[name] = index
    return kept


def _predict_table(scorer: Scorer, path: str, output: str) -> Iterator[str]:
    table = read_table(path, has_variants, WANTED)
    queries = [(row, query) for row, alleles in enumerate(table_variants(table, scorer.resolver)) for query in alleles]
    own, as_vcf = _own_columns(table), writes_vcf(output)
    tags = {f"INPUT{index + 1}_{re.sub(r'[^A-Za-z0-9]+', '_', name)}": index for name, index in own.items()}
    header = new_header(
        scorer.genome.lengths, [info_declaration(tag, table.columns[index]) for tag, index in tags.items()]
    )

    def record(row: int, effect: Effect) -> list[str]:
        if not (effect.chrom and effect.ref and effect.alt) or re.search(r"\s", effect.chrom + effect.ref + effect.alt):
            raise DataError(
                f"{table.name}, line {table.lines[row]} cannot go in a VCF: {effect.note or effect.status}. "
                "Write .tsv instead."
            )
        info = ";".join(
            f"{tag}={info_text(table.rows[row][index])}" for tag, index in tags.items() if table.rows[row][index]
        )
        return [
            scorer.genome.resolve(effect.chrom) or effect.chrom,
            str(effect.pos),
            ".",
            effect.ref,
            effect.alt,
            ".",
            ".",
            info,
        ]

    parts = (queries[first : first + CHUNK] for first in range(0, len(queries), CHUNK))
    chunks = (([row for row, _ in part], [query for _, query in part]) for part in parts)
    layout = Layout(header) if as_vcf else Layout(extra=dict.fromkeys(own, str))
    with effect_sink(output, scorer, layout) as sink, progress_bar("alleles", len(queries)) as bar:
        for rows, results in scorer.stream(chunks, bar.update):
            if as_vcf:
                sink([record(row, effects[0]) for row, effects in zip(rows, results, strict=True)], results)
            else:
                cells = [tuple(table.rows[row][index] or None for index in own.values()) for row in rows]
                sink(
                    [], [[effect + extra for effect in effects] for extra, effects in zip(cells, results, strict=True)]
                )
            yield from [effects[0].status for effects in results]


def predict(input: PathLike, output: PathLike, genome: PathLike, annotation: PathLike, **settings: Any) -> Counter[str]:
    """Score a VCF, BCF or table into VCF, BCF, TSV or Parquet, and return the number of alleles of each status.

    `settings` are the command's other keys, such as `model`, `distance` and `mask`.
    """
    s = resolve("predict", {"input": input, "output": output, "genome": genome, "annotation": annotation, **settings})
    writes_vcf(s.output)
    if s.input != STANDARD_STREAM and not os.path.exists(s.input):
        raise DataError(f"{s.input}: no such file of variants")
    refuse_overwrite(s.output, [s.input, s.genome, s.annotation])
    if s.sample and (is_table(s.input) or s.format == "spliceai"):
        raise UsageError("--sample needs a VCF with genotypes, and SpliceNet's own --format")
    with open_scorer(**subset(s, "scoring")) as scorer:
        counts = Counter(
            _predict_table(scorer, s.input, s.output)
            if is_table(s.input)
            else predict_vcf(scorer, s.input, s.output, s.sample)
        )
    log_summary(scorer, counts)
    return counts
