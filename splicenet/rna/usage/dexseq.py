"""DEXSeq (Anders, Reyes and Huber 2012): a likelihood ratio test of each bin against the rest of its gene."""

import numpy as np
from scipy import special

from splicenet.core.encoding import Doubles, Flags, Ints
from splicenet.rna.counts import Counts
from splicenet.rna.design import Design
from splicenet.rna.usage.result import Result, placed
from splicenet.stats.combination import sidak, smallest_by_group
from splicenet.stats.dispersion import adjusted_likelihoods, hyperbolic_trend, maximise
from splicenet.stats.fdr import adjust, step_up
from splicenet.stats.glm import fit_glm
from splicenet.stats.smoothing import lowess

_FILTER_LEVEL = 0.1


def size_factors(counts: Doubles) -> Doubles:
    """Each sample's median ratio to the geometric mean, over the rows without a 0, or else by its total."""
    full = counts[(counts > 0).all(axis=1)]
    logs = np.log(full if len(full) else counts.sum(axis=0, keepdims=True) + 1)
    return np.asarray(np.exp(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0)))


def _overdispersed(scaled: Doubles, full: Doubles) -> Flags:
    """Whether counts stray from a linear fit by more than Poisson noise. DEXSeq fits its trend to those that do."""
    residuals = (scaled[0] - scaled[1]) @ (np.eye(len(full)) - full @ np.linalg.pinv(full)) / 2
    fitted = np.maximum(scaled - np.stack([residuals, -residuals]), 1)
    return np.asarray((((scaled - fitted) ** 2 - fitted) / fitted**2).sum(axis=(0, 2)) > 0)


def _dispersions(pairs: Doubles, full: Doubles, factors: Doubles) -> Doubles:
    """Each bin's own, shrunk towards a trend by a log-normal prior unless it lies far above."""
    log_grid = np.linspace(np.log(1e-4), np.log(max(10, 2 * len(full))), 16)
    first, usable = fit_glm(pairs, full, 0.05), _overdispersed(pairs / factors, full)
    own = np.where(usable, maximise(adjusted_likelihoods(pairs, first.means, full, log_grid), log_grid), 1e-8)
    means = np.maximum(fit_glm(pairs, full, own, start=first.coefficients).means, 0.5)
    likelihoods = adjusted_likelihoods(pairs, means, full, log_grid, refit_levels=False)
    base_mean, usable = (pairs[0] / factors).mean(axis=1), usable | ~usable.any()
    a, b = hyperbolic_trend(base_mean[usable], own[usable])
    trend = np.log(a + b / base_mean)
    misses = np.log(own) - trend
    spread = 1.4826 * np.median(np.abs(misses[usable] - np.median(misses[usable])))
    prior_variance = max(spread**2 - special.polygamma(1, (len(full) - full.shape[1]) / 2), 0.25)
    shrunk = maximise(likelihoods - (log_grid - trend[:, None]) ** 2 / (2 * prior_variance), log_grid)
    return np.where(misses > 2 * spread, own, shrunk)


def _filtered(p: Doubles, base_mean: Doubles) -> Doubles:
    """p without the bins of the lowest means, of which as few are dropped as give nearly the most discoveries."""
    shares = np.linspace((base_mean == 0).mean(), 0.95, 50)
    order, cuts = np.argsort(p)[: (p <= _FILTER_LEVEL).sum()], np.quantile(base_mean, shares)
    tested, found = np.sort(base_mean[~np.isnan(p)]), np.zeros(len(cuts))
    for i, cut in enumerate(cuts):
        small = p[order][base_mean[order] >= cut]
        factors = (len(tested) - tested.searchsorted(cut)) / np.arange(1, len(small) + 1)
        found[i] = (step_up(small, factors) < _FILTER_LEVEL).sum()
    smooth = np.interp(shares, *lowess(shares, found, 0.2))
    chosen = np.argmax(found > smooth.max() - np.sqrt(np.mean((found - smooth) ** 2))) if found.max() > 10 else 0
    return np.where(base_mean >= cuts[chosen], p, np.nan)


def _gene_q(smallest: Doubles, tests: Ints) -> Doubles:
    """At each threshold, the genes expected to have a bin below it by chance, over those that do."""
    order, q = np.argsort(smallest)[: (tests > 0).sum()], np.full(len(tests), np.nan)
    sizes, genes = np.unique(tests[order], return_counts=True)
    q[order] = step_up(sidak(smallest[order, None], sizes) @ genes, 1 / np.arange(1, len(order) + 1))
    return q


def dexseq(counts: Counts, design: Design) -> Result:
    bins, full = counts.need_bins(), design.full
    factors, pairs = size_factors(bins.counts), bins.against_rest()
    base_mean, rows = (bins.counts / factors).mean(axis=1), pairs.sum(axis=2).min(axis=0) > 0
    p, change, dispersion = np.zeros((3, 0))
    if rows.any():
        pairs = pairs[:, rows]
        dispersion = _dispersions(pairs, full, factors)
        null, fit = (fit_glm(pairs, matrix, dispersion) for matrix in (design.null, full))
        p = special.chdtrc(len(design.levels) - 1, np.maximum(null.deviance - fit.deviance, 0))
        change = fit.coefficients[:, -1] / np.log(2)
    p, change, dispersion = (placed(values, rows, len(rows)) for values in (p, change, dispersion))
    kept = _filtered(p, base_mean) if rows.any() else p
    smallest, tests = smallest_by_group(kept, bins.gene, len(counts.genes))
    columns = {"mean": base_mean, "dispersion": dispersion} | ({"log2fc": change} if len(design.levels) == 2 else {})
    genes = {"p": sidak(smallest, tests), "q": _gene_q(smallest, tests)}
    return Result(genes, {"bins": columns | {"p": p, "q": adjust(kept)}})
