"""MATS with replicates (Shen et al. 2014): binomial reads, and a normal logit of PSI for each replicate."""

import numpy as np
from scipy import special

from splicenet.core.encoding import Doubles
from splicenet.rna.counts import Counts
from splicenet.rna.design import Design
from splicenet.rna.events import COMPLEX
from splicenet.rna.usage.result import Result, placed, with_q
from splicenet.stats.combination import sidak, smallest_by_group

_EDGE = special.logit(0.99)
_ROUNDS = 100


def _objective(reads: Doubles, bias: Doubles, variance: Doubles, pools: Doubles) -> Doubles:
    """Minus the log of the joint density of reads and logits, at its peak. Samples of one pool share a mean.

    `bias` turns a logit of PSI into one of reads, and `pools` is (samples, pools) of 0 and 1.
    """
    total = reads.sum(axis=0)
    logits = np.clip(np.log((reads[0] + 0.5) / (reads[1] + 0.5)) - bias, -_EDGE, _EDGE)
    for _ in range(_ROUNDS):
        share = special.expit(logits + bias)
        curvature = total * share * (1 - share) + 1e-9
        # Each replicate's own estimate of the logit, and its precision around the group's.
        own, precision = logits + (reads[0] - total * share) / curvature, 1 / (variance + 1 / curvature)
        centre = (
            np.clip((precision * np.clip(own, -2 * _EDGE, 2 * _EDGE)) @ pools / (precision @ pools), -_EDGE, _EDGE)
            @ pools.T
        )
        step = np.clip(centre + (own - centre) * precision * variance, -_EDGE, _EDGE) - logits
        logits += np.clip(step, -0.5, 0.5)
        if np.abs(step).max(initial=0) < 1e-4:
            break
    binomial = total * np.logaddexp(0, logits + bias) - reads[0] * (logits + bias)
    density = (logits - centre) ** 2 / (2 * variance)
    return np.asarray((binomial + density).sum(axis=1))


def mats(counts: Counts, design: Design) -> Result:
    if not (events := counts.events):
        raise counts.lacking("events")
    groups, psi = np.stack(design.two_groups(covariates=False), axis=1).astype(float), events.psi()
    rows = ~np.isnan(psi).any(axis=1) & (events.described.get("type") != COMPLEX)
    reads, bias = events.counts[:, rows], np.log(events.lengths[0] / events.lengths[1])[rows, None]
    means = psi[rows] @ groups / groups.sum(axis=0)
    variance = np.maximum(10 * (psi[rows] - means @ groups.T) ** 2 @ groups / groups.sum(axis=0), 0.01) @ groups.T
    free, tied = (_objective(reads, bias, variance, pools) for pools in (groups, np.ones((len(groups), 1))))
    p = placed(special.chdtrc(1, 2 * np.abs(tied - free)), rows, len(rows))
    return Result(with_q(sidak(*smallest_by_group(p, events.gene, len(counts.genes)))), {"events": with_q(p)})
