"""What each setting means and accepts. Its default is in `conf/commands`, for the command line and Python alike."""

import difflib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

from splicenet.core.errors import UsageError
from splicenet.core.locations import read_conf

REQUIRED = "???"
MAX_DISTANCE = 10_000

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise ValueError("some text")
    return str(value)


def texts(value: Any) -> list[str]:
    if not (items := [value] if isinstance(value, str | os.PathLike) else list(value)):
        raise ValueError("one or more")
    return [text(item) for item in items]


def names(value: Any) -> list[str]:
    items = value.strip("[]").split(",") if isinstance(value, str) else value
    return [str(item).strip() for item in items]


def number(kind: type, least: float, most: float) -> Parser:
    def parse(value: Any) -> Any:
        try:
            if least <= (parsed := kind(str(value))) <= most:
                return parsed
        except ValueError:
            pass
        raise ValueError(f"a {'whole ' * (kind is int)}number from {least:,} to {most:,}")

    return parse


def switch(value: Any) -> bool:
    if (word := str(value).lower()) not in ("0", "1", "false", "true"):
        raise ValueError("0 or 1")
    return word in ("1", "true")


def choice(*choices: str) -> Parser:
    def parse(value: Any) -> Any:
        if value not in choices:
            raise ValueError(" or ".join(choices))
        return value

    return parse


@dataclass(frozen=True)
class Option:
    metavar: str
    help: str
    parse: Parser = text
    letter: str | None = None
    positional: bool = False


OPTIONS = {
    "input": Option("FILE", "variants as VCF, BCF, or a TSV, CSV or xlsx table; - is standard input", letter="I"),
    "output": Option(
        "PATH", "a file, in the format of its extension, or - for standard output; for evaluate, a folder", letter="O"
    ),
    "genome": Option("FASTA", "the reference genome", letter="R"),
    "annotation": Option("GENES", "GTF, GFF3, SpliceAI's gene table, or grch37 or grch38 for its own", letter="A"),
    "transcripts": Option("WHICH", "canonical (one a gene), all, or transcript ids with commas between", names),
    "distance": Option("N", "how far beyond a change to look for its effects", number(int, 0, MAX_DISTANCE), "D"),
    "mask": Option("0|1", "1 ignores gains at annotated sites and losses at unannotated ones", switch, "M"),
    "format": Option("NAME", "splicenet, or spliceai for INFO/SpliceAI", choice("splicenet", "spliceai")),
    "gene": Option("NAMES", "only these genes, with commas between", names),
    "region": Option("CHR:START-END", "only this region, 1-based and inclusive"),
    "min_score": Option("P", "leave out sites that score less", number(float, 0, 1)),
    "sample": Option("NAME", "also score this sample's phased variants together"),
    "plot": Option("FILE", "also draw a heat map, as PNG, SVG or PDF"),
    "variants": Option(
        "VARIANT", "such as ABCA4:c.5461-10T>C or 1-94476951-A-G; quote it for the shell", texts, positional=True
    ),
    "table": Option("TABLE", "variants with a label column or a percentage of mutant RNA", positional=True),
    "score_columns": Option("NAMES", "scores in the table: a column, or the stem of a _wt and _var pair", names),
    "consensus": Option("K:NAMES", "add a vote that calls what K of these tools call, as in 3:GS,MES,NNS,SSFL"),
    "thresholds": Option("NAME=X,...", "suggested thresholds, where we know none or another is wanted", names),
    "rule": Option(
        "NAME", "a model's score: the largest delta, or that of the affected site", choice("largest", "affected")
    ),
    "missing": Option("NAME", "omit missing scores, or count them as zero", choice("omit", "zero")),
    "positive_above": Option(
        "X", "the percentage of mutant RNA above which splicing is altered", number(float, 0, 100)
    ),
    "bootstrap": Option("N", "resamples for each interval", number(int, 1, 100_000)),
    "folds": Option("N", "folds for the cross-validated MCC", number(int, 2, 100)),
    "seed": Option("N", "of the bootstrap and the folds", number(int, 0, 2**31)),
    "chroms": Option("NAMES", "the contigs whose genes are evaluated, with commas between", names),
    "max_gene_length": Option("N", "leave out longer genes", number(int, 1, 10**10)),
    "candidates": Option("GFF", "rank these candidates, such as geneid's, and enumerate none"),
    "components": Option("NAME", "human, drosophila, or a file from `splicenet components`; default: by contig names"),
    "matrices": Option("JSON", "your own matrices, in place of some of the components"),
    "null_method": Option("NAME", "resampling, simulation or normal", choice("resampling", "simulation", "normal")),
    "method": Option(
        "NAME",
        "fisher, logit, stouffer, iut, paired or sum; default: logit, or paired with --model",
        choice("fisher", "logit", "stouffer", "iut", "paired", "sum"),
    ),
    "evidence": Option("TABLE", "a further p-value for some candidates: chrom start end strand p"),
    "max_epfe": Option("P", "leave out candidates with a larger EPFE", number(float, 0, 1)),
    "report": Option("HTML", "also write a page of model checks; with -A it has ROC curves"),
    "exclude": Option("NAMES", "contigs or regions to hold out, with commas between", names),
    "order": Option("0|1", "position weight matrices, or position transition matrices", number(int, 0, 1)),
    "model": Option("M", "a model's name or path, or several with commas for their consensus; default: bundled"),
    "condition": Option("NAME", "one tissue or condition of a model that has several; default: their mean"),
    "module": Option("CLASS", "allow the import of this nn.Module, for a model that was trained with it"),
    "device": Option("NAME", "auto, cpu or cuda", choice("auto", "cpu", "cuda")),
    "threads": Option("N", "CPU threads; default: every core available", number(int, 1, 1024)),
}


_COMPARED_MODELS = Option("M", "a model's name or path; repeat the flag to compare several; default: bundled", texts)


_EXON_MODEL = Option("M", "a model whose site scores replace the donor and acceptor matrices")


def option(command: str, key: str) -> Option:
    if (command, key) == ("exons", "model"):
        return _EXON_MODEL
    return _COMPARED_MODELS if key == "model" and command in ("assays", "sites") else OPTIONS[key]


@cache
def defaults(command: str) -> dict[str, Any]:
    """A command's file in `conf/commands`, over the files that it lists as `defaults`."""
    own = dict(read_conf(f"commands/{command}.yaml"))
    inherited = [defaults(name) for name in own.pop("defaults", [])]
    return {key: value for part in [*inherited, own] for key, value in part.items()}


def flag(key: str) -> str:
    return OPTIONS[key].metavar if OPTIONS[key].positional else "--" + key.replace("_", "-")


def resolve(command: str, given: Mapping[str, Any]) -> SimpleNamespace:
    """A command's settings, checked. A given value of None means the default."""
    values = dict(defaults(command))
    for key, value in given.items():
        if key not in values:
            nearest = difflib.get_close_matches(key, values, n=1)
            raise UsageError(
                f"there is no setting {key!r}. Use {nearest[0] if nearest else 'one of ' + ', '.join(values)}."
            )
        if value is not None:
            values[key] = value
    for key, value in values.items():
        if isinstance(value, str) and value == REQUIRED:
            raise UsageError(f"{flag(key)} is required: {OPTIONS[key].help}")
        try:
            values[key] = None if value is None else option(command, key).parse(value)
        except ValueError as error:
            raise UsageError(f"{flag(key)} must be {error}, not {value!r}") from None
    return SimpleNamespace(**values)


def subset(settings: SimpleNamespace, command: str) -> dict[str, Any]:
    """Those of `settings` that `command` takes too."""
    return {key: value for key, value in vars(settings).items() if key in defaults(command)}
