"""All that a network's training needs to go on exactly, saved whole or not at all."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from splicenet.core.errors import DataError
from splicenet.io.files import staged
from splicenet.training.settings import OBJECTIVE

FORMAT, VERSION = "splicenet-checkpoint", 1


@dataclass
class State:
    step: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Any] = field(default_factory=dict)
    scaler: dict[str, Any] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    """One row for each validation."""
    hard_negatives: list[int] = field(default_factory=list)
    pruned: bool = False

    @property
    def best(self) -> dict[str, float]:
        return max(self.history, key=lambda row: row[OBJECTIVE])

    def finished(self, max_steps: int, patience: int | None) -> bool:
        stale = len(self.history) - 1 - self.history.index(self.best) if self.history else 0
        return self.pruned or self.step >= max_steps or (patience is not None and stale >= patience)

    def save(self, path: Path) -> None:
        with staged(path) as draft:
            torch.save({"format": FORMAT, "version": VERSION, "state": vars(self)}, draft)

    @classmethod
    def load(cls, path: Path) -> "State":
        """The saved state, or a new one if there is none. Loading runs no code."""
        if not path.exists():
            return cls()
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            found = saved["format"], saved["version"]
        except Exception as error:  # torch raises many types for a bad file
            raise DataError(
                f"{path} is not a whole checkpoint ({type(error).__name__}). Delete it to start again."
            ) from error
        if found != (FORMAT, VERSION):
            raise DataError(
                f"{path} has version {found[1]}, and this release reads version {VERSION}. Upgrade SpliceNet."
            )
        return cls(**saved["state"])
