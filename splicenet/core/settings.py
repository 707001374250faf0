"""What each setting means and accepts. Its default is in `conf/commands`, for the command line and Python alike."""

import difflib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

import yaml

from splicenet.core.errors import UsageError
from splicenet.core.locations import conf_folder

REQUIRED = "???"
MAX_DISTANCE = 10_000

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise ValueError("some text")
    return str(value)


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


OPTIONS = {
    "input": Option("FILE", "variants as VCF (plain, gzip or bgzip) or BCF; - is standard input", letter="I"),
    "output": Option("FILE", "where to write, in the format of its extension; - is standard output", letter="O"),
    "genome": Option("FASTA", "the reference genome", letter="R"),
    "annotation": Option("GENES", "GTF, GFF3, SpliceAI's gene table, or grch37 or grch38 for its own", letter="A"),
    "transcripts": Option("WHICH", "canonical (one a gene), all, or transcript ids with commas between", names),
    "distance": Option("N", "how far beyond a change to look for its effects", number(int, 0, MAX_DISTANCE), "D"),
    "mask": Option("0|1", "1 ignores gains at annotated sites and losses at unannotated ones", switch, "M"),
    "format": Option("NAME", "splicenet, or spliceai for INFO/SpliceAI", choice("splicenet", "spliceai")),
    "gene": Option("NAMES", "only these genes, with commas between", names),
    "region": Option("CHR:START-END", "only this region, 1-based and inclusive"),
    "min_score": Option("P", "leave out sites that score less", number(float, 0, 1)),
    "model": Option("M", "a model's name or path, or several with commas for their consensus; default: bundled"),
    "condition": Option("NAME", "one tissue or condition of a model that has several; default: their mean"),
    "module": Option("CLASS", "allow the import of this nn.Module, for a model that was trained with it"),
    "device": Option("NAME", "auto, cpu or cuda", choice("auto", "cpu", "cuda")),
    "threads": Option("N", "CPU threads; default: every core available", number(int, 1, 1024)),
}


@cache
def defaults(command: str) -> dict[str, Any]:
    """A command's file in `conf/commands`, over the files that it lists as `defaults`."""
    own = yaml.safe_load((conf_folder() / "commands" / f"{command}.yaml").read_text(encoding="utf-8"))
    inherited = [defaults(name) for name in own.pop("defaults", [])]
    return {key: value for part in [*inherited, own] for key, value in part.items()}


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def resolve(command: str, given: Mapping[str, Any]) -> SimpleNamespace:
    """A command's settings, checked. A given value of None means the default."""
    values = dict(defaults(command))
    for key, value in given.items():
        if key not in values:
            nearest = difflib.get_close_matches(key, values, n=1)
            raise UsageError(f"there is no setting {key!r}. Use {nearest[0] if nearest else 'one of ' + ', '.join(values)}.")
        if value is not None:
            values[key] = value
    for key, value in values.items():
        if isinstance(value, str) and value == REQUIRED:
            raise UsageError(f"{flag(key)} is required: {OPTIONS[key].help}")
        try:
            values[key] = None if value is None else OPTIONS[key].parse(value)
        except ValueError as error:
            raise UsageError(f"{flag(key)} must be {error}, not {value!r}") from None
    return SimpleNamespace(**values)


def subset(settings: SimpleNamespace, command: str) -> dict[str, Any]:
    """Those of `settings` that `command` takes too."""
    return {key: value for key, value in vars(settings).items() if key in defaults(command)}
