"""Give a model folder its ClinGen thresholds for one distance and mask, from the clinical tuning assays.

A logistic curve over the log score estimates the likelihood ratio at each score. PP3 begins, and
BP4 ends, where that reaches supporting evidence (2.08, or its inverse) in 95% of bootstrap fits.
Variants in an intron's first and last two bases are left out, as ClinGen leaves them out.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import splicenet
from benchmarks.assays import TUNING, read_sets
from benchmarks.common import GENES, GENOME, parser
from splicenet.scoring.rows import hits_dinucleotide
from splicenet.weights.calibration import Calibration
from splicenet.weights.folder import read_folder, write_folder

_SUPPORTING = 2.08
_FLOOR = 0.002

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("model", type=Path)
    arguments.add_argument("--distance", type=int, default=500)
    arguments.add_argument("--mask", type=int, default=0)
    given = arguments.parse_args()
    assayed = {row.variant: row.label for row in read_sets(given.data, TUNING[:3])}
    with splicenet.open_scorer(
        given.data / GENOME, given.data / GENES, model=given.model, distance=given.distance, mask=given.mask
    ) as scorer:
        found = {variant: scorer.new_targets().find(variant) for variant in assayed}
        kept = [
            v
            for v, targets in found.items()
            if not isinstance(targets, str) and not any(map(hits_dinucleotide, targets))
        ]
        scores = np.array([max(effect.score or 0 for effect in effects) for effects in scorer.score_each(kept)])
    labels, grid, generator = (
        np.array([assayed[variant] for variant in kept]),
        np.arange(1, 100) / 100,
        np.random.default_rng(0),
    )
    log_ratios = []
    for drawn in generator.integers(len(kept), size=(1000, len(kept))):
        fit = LogisticRegression(C=1e6, class_weight="balanced").fit(
            np.log(scores[drawn, None] + _FLOOR), labels[drawn]
        )
        log_ratios.append(fit.decision_function(np.log(grid[:, None] + _FLOOR)))
    low, high = np.exp(np.quantile(log_ratios, [0.05, 0.95], axis=0))
    pp3, bp4 = float(grid[low >= _SUPPORTING].min()), float(grid[high <= 1 / _SUPPORTING].max())
    ratios = [
        round(float(called[labels].mean() / called[~labels].mean()), 2) for called in (scores >= pp3, scores <= bp4)
    ]
    source = f"Fitted on {len(kept)} variants of Strauch et al. 2022 and Barbosa et al. 2023"
    source += f", of which {labels.sum()} alter splicing"
    calibration, model = Calibration(given.distance, given.mask, pp3, bp4, source, *ratios), read_folder(given.model)
    others = [one for one in model.calibrations if (one.distance, one.mask) != (given.distance, given.mask)]
    write_folder(replace(model, calibrations=[*others, calibration]), given.model)
    print(calibration)
