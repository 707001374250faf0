"""Score thresholds that count as ClinGen evidence. Each holds for one model, distance and mask."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    distance: int
    mask: int
    pp3: float
    """A score of at least this supports an effect on splicing."""
    bp4: float
    """A score of at most this supports no effect."""
    source: str = ""
    pp3_likelihood_ratio: float | None = None
    bp4_likelihood_ratio: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.bp4 < self.pp3 <= 1:
            raise ValueError("a calibration needs 0 <= bp4 < pp3 <= 1")

    def evidence(self, score: float) -> str:
        return "PP3" if score >= self.pp3 else "BP4" if score <= self.bp4 else "uninformative"
