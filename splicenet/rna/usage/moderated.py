"""The default method: moderated quasi-likelihood tests of every kind of evidence, combined for each gene.

Each bin or junction is set against the rest of its gene, and each event's inclusion against its skipping. The
gene's level is free in every sample, so neither its expression nor the noise in that can look like splicing.
"""

import numpy as np

from splicenet.core.encoding import Doubles, Flags
from splicenet.rna.counts import Columns, Counts
from splicenet.rna.design import Design
from splicenet.rna.usage.result import Result, with_q
from splicenet.stats.combination import cauchy_by_group
from splicenet.stats.dispersion import dispersion_likelihoods, dispersion_trend
from splicenet.stats.empirical_bayes import moderate
from splicenet.stats.glm import fit_glm, residual_df

_LEAST_READS = 10
_FEWEST_FOR_A_PRIOR = 100


def _test(pairs: Doubles, design: Design) -> tuple[Doubles, Doubles]:
    """p-values, and the last group's log2 odds ratio, for (2, features, samples)."""
    full, sums = design.full, pairs.sum(axis=2)
    abundance = np.log(sums.prod(axis=0) / sums.sum(axis=0))
    likelihoods, start = dispersion_likelihoods(pairs, full)
    dispersion = dispersion_trend(likelihoods, abundance, max(0.3, 200 / len(abundance)))
    null = fit_glm(pairs, design.null, dispersion)
    fit = fit_glm(pairs, full, dispersion, start=start)
    variances = moderate(fit.deviance, residual_df(fit, full), abundance)
    variances = variances._replace(variance=np.maximum(variances.variance, 1))
    p = variances.p_values(null.deviance - fit.deviance, len(design.levels) - 1)
    shrunk = fit_glm(pairs + 0.125, full, dispersion)
    return p, shrunk.coefficients[:, -1] / np.log(2)


def pair_tests(pairs: Doubles, design: Design, alternative: Flags) -> Columns:
    """Features that isoforms differ in vary more between replicates than others, so each kind has its own prior."""
    covered = np.stack(
        [pairs[:, :, design.group == level].any(axis=0).sum(axis=1) for level in range(len(design.levels))]
    )
    testable = (pairs.sum(axis=2) >= _LEAST_READS).all(axis=0) & (covered > 0).all(axis=0)
    kinds = [testable & alternative, testable & ~alternative]
    p, change = np.full((2, len(testable)), np.nan)
    for rows in kinds if min(map(np.sum, kinds)) >= _FEWEST_FOR_A_PRIOR else [testable]:
        if rows.any():
            p[rows], change[rows] = _test(pairs[:, rows], design)
    return ({"log2fc": change} if len(design.levels) == 2 else {}) | with_q(p)


def moderated(counts: Counts, design: Design) -> Result:
    parts: dict[str, Columns] = {}
    by_kind, genes = [], len(counts.genes)

    def add(name: str, gene: np.ndarray, pairs: Doubles, alternative: Flags) -> None:
        parts[name] = pair_tests(pairs, design, alternative)
        by_kind.append(cauchy_by_group(parts[name]["p"], gene, genes))

    if bins := counts.bins:
        add("bins", bins.gene, bins.against_rest(), counts.alternative_bins())
    if junctions := counts.junctions:
        add("junctions", junctions.gene, junctions.against_rest(), junctions.described["skipped"] > 0)
    if events := counts.events:
        add("events", events.gene, events.counts, np.ones(len(events.gene), bool))
    p = cauchy_by_group(np.concatenate(by_kind), np.tile(np.arange(genes), len(by_kind)), genes)
    return Result(with_q(p), parts)
