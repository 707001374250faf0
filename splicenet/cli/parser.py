"""The command line. A command's flags are the keys of its file in `conf/commands`."""

import argparse
import os
from typing import Any, NoReturn

from splicenet import __version__
from splicenet.core.errors import UsageError
from splicenet.core.option import texts
from splicenet.core.options import option
from splicenet.core.settings import REQUIRED, defaults, flag

_FIRST = ("input", "output", "genome", "annotation")
_GROUPS = {"evaluate": "Measure models.", "rna": "Measure splicing and expression from RNA-seq."}
_COMMANDS = {
    "predict": ("predict", "predict", "Score the variants in a file."),
    "cluster": ("cluster", "predict_on_cluster", "Score the variants in a file as an array of Slurm jobs."),
    "merge": ("merge", "merge_shards", "Join the outputs of `predict --shard`."),
    "scan": ("scan", "scan", "Find splice sites in genes, regions or sequences."),
    "explain": ("explain", "explain", "Write a page about what variants do to their transcripts."),
    "saturate": ("saturate", "saturate", "Score every SNV of a gene or region."),
    "exons": ("exons", "rank_exons", "Rank candidate coding exons."),
    "components": ("components", "fit_components", "Fit the component models of `exons` to a genome."),
    "assays": ("evaluate assays", "evaluate_assays", "Measure models and score columns on assayed variants."),
    "sites": ("evaluate sites", "evaluate_sites", "Measure models on the splice sites of held-out genes."),
    "rna_count": ("rna count", "rna_count", "Count junctions, exon bins, genes and events in alignments."),
    "rna_quantify": ("rna quantify", "rna_quantify", "Estimate the abundance of each isoform."),
    "rna_splicing": ("rna splicing", "rna_splicing", "Test genes for differential splicing."),
    "rna_expression": ("rna expression", "rna_expression", "Test genes for differential expression."),
    "rna_simulate": ("rna simulate", "rna_simulate", "Make up an experiment whose truth is known."),
    "rna_benchmark": ("rna benchmark", "rna_benchmark", "Compare the tests of splicing on simulated reads."),
}
"""For each file of `conf/commands`: the words of its command, its Python function, and a summary."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _Store(argparse.Action):
    """A later flag replaces an earlier one, except that a second model is more likely meant as a consensus."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if self.dest == "set_model" and namespace.set_model is not None:
            parser.error("--model is given twice. Write a,b for a consensus")
        setattr(namespace, self.dest, values)


def _command(commands: Any, name: str, summary: str, **fixed: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(**fixed)
    return parser


def _add_settings(parser: argparse.ArgumentParser, conf: str) -> None:
    values = defaults(conf)
    for key in sorted(values, key=lambda key: _FIRST.index(key) if key in _FIRST else len(_FIRST)):
        one, value = option(conf, key), values[key]
        note = " (required)" if value == REQUIRED else "" if value is None else f"; default: {value}"
        several = one.parse is texts
        if one.positional:
            parser.add_argument(f"set_{key}", metavar=one.metavar, nargs="*" if several else "?", help=one.help)
        else:
            flags = [f"-{one.letter}"] * bool(one.letter) + [flag(conf, key)]
            parser.add_argument(
                *flags,
                dest=f"set_{key}",
                metavar=one.metavar,
                help=one.help + note,
                action="append" if several else _Store,
            )
    parser.epilog = "Any setting can also be given as key=value after the flags, as in threads=2."
    parser.set_defaults(conf=conf)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="splicenet",
        description="Predict RNA splicing from DNA.",
        epilog="Add --debug to any command to see an error's traceback.",
    )
    parser.add_argument("--version", action="version", version=f"splicenet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    groups: dict[str, Any] = {"": commands}
    for conf, (words, function, summary) in _COMMANDS.items():
        group, _, name = words.rpartition(" ")
        if group not in groups:
            groups[group] = _command(commands, group, _GROUPS[group]).add_subparsers(required=True, metavar="COMMAND")
        _add_settings(_command(groups[group], name, summary, function=function), conf)
    commands.add_parser("train", help="Train a model from a FASTA and an annotation.", add_help=False)

    models = _command(commands, "models", "List, fetch and describe models.")
    actions = models.add_subparsers(dest="action", required=True, metavar="ACTION")
    _command(actions, "list", "List the models that have names.")
    fetch = _command(actions, "fetch", "Download a published model into the cache, and state its terms.")
    fetch.add_argument("name")
    fetch.add_argument(
        "--source", metavar="PATH|URL", help="a copy of the makers' wheel, or of their folder of weights"
    )
    _command(actions, "info", "Print a model's spec, training data and licence.").add_argument("model")
    return parser


def given_settings(arguments: argparse.Namespace, rest: list[str]) -> dict[str, Any]:
    """A command's flags, with `key=value` arguments over them. Flags that were not given are None."""
    given = {key.removeprefix("set_"): value for key, value in vars(arguments).items() if key.startswith("set_")}
    loose = [*given.pop("variants", ()), *filter(None, [given.pop("table", None)]), *rest]
    positional = next((key for key in defaults(arguments.conf) if option(arguments.conf, key).positional), None)
    several = positional and option(arguments.conf, positional).parse is texts
    for argument in loose:
        key, equals, value = argument.partition("=")
        if equals and key.isidentifier() and not os.path.exists(argument):
            given[key] = None if value == "null" else value
        elif positional and not argument.startswith("-") and (several or positional not in given):
            given[positional] = [*given.get(positional, ()), argument] if several else argument
        else:
            raise UsageError(f"cannot use {argument!r}: it is neither a flag nor key=value. See --help.")
    return given
