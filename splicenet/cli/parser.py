"""The command line. A command's flags are the keys of its file in `conf/commands`."""

import argparse
from typing import Any, NoReturn

from splicenet import __version__
from splicenet.core.errors import UsageError
from splicenet.core.settings import OPTIONS, REQUIRED, defaults, flag

_FIRST = ("input", "output", "genome", "annotation")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _command(commands: Any, name: str, summary: str, **fixed: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(**fixed)
    return parser


def _add_settings(parser: argparse.ArgumentParser, conf: str) -> None:
    values = defaults(conf)
    for key in sorted(values, key=lambda key: _FIRST.index(key) if key in _FIRST else len(_FIRST)):
        option, value = OPTIONS[key], values[key]
        note = " (required)" if value == REQUIRED else "" if value is None else f"; default: {value}"
        flags = [f"-{option.letter}"] * bool(option.letter) + [flag(key)]
        parser.add_argument(*flags, dest=f"set_{key}", metavar=option.metavar, help=option.help + note)
    parser.epilog = "Any setting can also be given as key=value after the flags, as in distance=50."
    parser.set_defaults(conf=conf)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="splicenet",
        description="Predict RNA splicing from DNA.",
        epilog="Add --debug to any command to see an error's traceback.",
    )
    parser.add_argument("--version", action="version", version=f"splicenet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_settings(_command(commands, "predict", "Score the variants in a file.", function="predict"), "predict")
    _add_settings(_command(commands, "scan", "Find splice sites in genes, regions or sequences.", function="scan"), "scan")
    commands.add_parser("train", help="Train a model from a FASTA and an annotation.", add_help=False)

    models = _command(commands, "models", "List, fetch and describe models.")
    actions = models.add_subparsers(dest="action", required=True, metavar="ACTION")
    _command(actions, "list", "List the models that have names.")
    fetch = _command(actions, "fetch", "Download a published model into the cache, and state its terms.")
    fetch.add_argument("name")
    fetch.add_argument("--source", metavar="PATH|URL", help="a copy of the makers' wheel, or of their folder of weights")
    _command(actions, "info", "Print a model's spec, training data and licence.").add_argument("model")
    return parser


def given_settings(arguments: argparse.Namespace, overrides: list[str]) -> dict[str, Any]:
    """A command's flags, with `key=value` arguments over them. Flags that were not given are None."""
    given = {key.removeprefix("set_"): value for key, value in vars(arguments).items() if key.startswith("set_")}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or key.startswith("-"):
            raise UsageError(f"cannot use {override!r}: it is neither a flag nor key=value. See --help.")
        given[key] = None if value == "null" else value
    return given
