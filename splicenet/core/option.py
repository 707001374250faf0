"""`Option`: how a setting is shown in help, and how its value is checked."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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


def fraction(value: Any) -> tuple[int, int]:
    numbers = [str(part).strip() for part in (value if isinstance(value, tuple) else str(value).split("/"))]
    if (
        len(numbers) != 2
        or not all(map(str.isdecimal, numbers))
        or not 1 <= int(numbers[0]) <= int(numbers[1]) <= 10**5
    ):
        raise ValueError("I/N, with 1 <= I <= N <= 100,000")
    return int(numbers[0]), int(numbers[1])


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
