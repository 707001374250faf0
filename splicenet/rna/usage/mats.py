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
_ROUNDS, _TOLERANCE = 100, 0.002


def _objective(reads: Doubles, bias: Doubles, variance: Doubles, psi: Doubles, pools: Doubles) -> Doubles:
    """Minus the log of the joint density of the reads and each replicate's PSI. Samples of one pool share a mean.

    The means and the replicates' logits are fitted in turn. `bias` turns a logit of PSI into one of reads, and
    `pools` is (samples, pools) of 0 and 1.
    """
    logits = np.clip(special.logit(psi), -_EDGE, _EDGE)
    objective, active = np.full(len(psi), np.inf), np.arange(len(psi))
    for _ in range(_ROUNDS):
        x, shift, precision = logits[active], bias[active], 1 / variance[active]
        included, total = reads[0, active], reads[:, active].sum(axis=0)
        mean = ((x * precision) @ pools / (precision @ pools)) @ pools.T
        for _ in range(6):
            share, own = special.expit(x + shift), special.expit(x)
            slope = included - total * share - (x - mean) * precision + 2 * own - 1
            curvature = np.maximum(total * share * (1 - share) + precision - 2 * own * (1 - own), 0.1)
            x = np.clip(x + np.clip(slope / curvature, -1, 1), -_EDGE, _EDGE)
        terms = total * np.logaddexp(0, x + shift) - included * (x + shift) + (x - mean) ** 2 * precision / 2
        value = (terms - np.logaddexp(0, x) - np.logaddexp(0, -x)).sum(axis=1)
        moving = np.abs(value - objective[active]) > _TOLERANCE
        logits[active], objective[active] = x, value
        if not len(active := active[moving]):
            break
    return objective


def mats(counts: Counts, design: Design) -> Result:
    if not (events := counts.events):
        raise counts.lacking("events")
    groups, psi = np.stack(design.two_groups(), axis=1).astype(float), events.psi()
    rows = np.flatnonzero(~np.isnan(psi).any(axis=1) & (events.described.get("type") != COMPLEX))
    reads, bias = events.counts[:, rows], np.log(events.lengths[0] / events.lengths[1])[rows, None]
    means = psi[rows] @ groups / groups.sum(axis=0)
    variance = np.maximum(10 * (psi[rows] - means @ groups.T) ** 2 @ groups / groups.sum(axis=0), 0.01) @ groups.T
    free, tied = (_objective(reads, bias, variance, psi[rows], pools) for pools in (groups, np.ones((len(groups), 1))))
    p = placed(special.chdtrc(1, 2 * np.abs(tied - free)), rows, len(psi))
    return Result(with_q(sidak(*smallest_by_group(p, events.gene, len(counts.genes)))), {"events": with_q(p)})
