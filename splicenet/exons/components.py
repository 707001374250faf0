"""The five component models with their nulls, and the JSON file that holds them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from splicenet.core.encoding import Doubles
from splicenet.core.errors import DataError
from splicenet.exons.coding import Coding
from splicenet.exons.nulls import CodingNull, Null
from splicenet.exons.signals import SIGNALS, Signal
from splicenet.io.files import PathLike, text_lines, write_text

FORMAT, VERSION = "splicenet-components", 1
CODING = "coding"
_SIMULATED_SITES, _SIMULATED_BASES = 200_000, 3_000_000


@dataclass(frozen=True)
class Components:
    signals: Mapping[str, Signal]
    coding: Coding
    resampled: Mapping[str, Any] = field(default_factory=dict)
    """Nulls from real introns, for the components that have one."""
    about: Mapping[str, Any] = field(default_factory=dict)

    def null(self, name: str, method: str) -> Any:
        """A `Null`, or a `CodingNull`. Resampling needs the fit's own introns, so a user's matrices are simulated."""
        if method == "resampling" and name in self.resampled:
            return self.resampled[name]
        generator, normal = np.random.default_rng(0), method == "normal"
        if name == CODING:
            return CodingNull.of(
                self.coding, self.coding.simulate(_SIMULATED_BASES, generator), generator, normal=normal
            )
        return Null.of(self.signals[name].simulate(_SIMULATED_SITES, generator), normal=normal)

    def save(self, path: PathLike) -> None:
        def plain(part: Any) -> dict[str, Any]:
            round_to = np.vectorize(lambda value: float(f"{value:.5g}"))
            return {
                key: round_to(value).tolist()
                if getattr(value, "dtype", None) == np.float64
                else np.asarray(value).tolist()
                for key, value in vars(part).items()
            }

        parts = {
            name: plain(part) | {"null": plain(self.resampled[name])}
            for name, part in {**self.signals, CODING: self.coding}.items()
        }
        write_text(
            path,
            json.dumps({"format": FORMAT, "version": VERSION, "about": self.about, **parts}, separators=(",", ":"))
            + "\n",
        )


def _frequencies(values: Any) -> Doubles:
    """Counts, percentages or frequencies, with a floor that keeps every log finite."""
    matrix = np.array(values, dtype=np.float64)
    if not (matrix.ndim >= 2 and (matrix >= 0).all() and (matrix.sum(axis=-1) > 0).all()):
        raise ValueError("its matrices must be rows of counts or frequencies")
    return np.asarray(np.maximum(matrix / matrix.sum(axis=-1, keepdims=True), 1e-9))


def read_components(path: Path, base: Components | None = None) -> Components:
    """A whole set, or with `base` a user's matrices in place of some of its parts."""
    name = "the file"
    try:
        fields = json.loads("".join(text_lines(path)))
        if fields.get("version", VERSION) != VERSION:
            raise DataError(
                f"{path} has version {fields['version']}, and this release reads version {VERSION}. Upgrade SpliceNet."
            )
        if unknown := set(fields) - {"format", "version", "about", CODING, *SIGNALS}:
            raise ValueError(f"{min(unknown)!r} is none of {', '.join([*SIGNALS, CODING])}")
        parts: dict[str, Any] = {**base.signals, CODING: base.coding} if base else {}
        nulls = {key: null for key, null in base.resampled.items() if key not in fields} if base else {}
        for name in (key for key in (*SIGNALS, CODING) if key in fields or not base):
            real, background = (_frequencies(fields[name][model]) for model in ("real", "background"))
            if name == CODING:
                parts[name] = Coding(real, background)
            else:
                parts[name] = Signal(
                    real.reshape(len(real), -1, 4),
                    background.reshape(len(background), -1, 4),
                    int(fields[name]["index"]),
                )
            if "null" in fields[name]:
                nulls[name] = (CodingNull if name == CODING else Null)(
                    **{key: np.array(value) for key, value in fields[name]["null"].items()}
                )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"cannot read components from {path}: in {name}, {type(error).__name__}: {error}") from error
    coding = parts.pop(CODING)
    return Components(parts, coding, nulls, fields.get("about", {}))
