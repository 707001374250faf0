"""Variances moderated by a scaled inverse chi-square prior that is fitted to all of them (Smyth 2004)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from splicenet.core.encoding import Doubles
from splicenet.stats.smoothing import natural_spline_basis


class Moderated(NamedTuple):
    variance: Doubles
    df: Doubles
    prior: Doubles

    def p_values(self, squares: Doubles, df: float = 1) -> Doubles:
        """The F test of a drop in the sum of squares, or in the deviance, on `df` degrees of freedom."""
        return np.asarray(special.fdtrc(df, self.df, np.maximum(squares, 0) / df / self.variance))


def _inverse_trigamma(value: float) -> float:
    x = 0.5 + 1 / value
    for _ in range(20):
        trigamma = special.polygamma(1, x)
        x += trigamma * (1 - trigamma / value) / special.polygamma(2, x)
    return float(x)


def moderate(squares: Doubles, df: Doubles, covariate: Doubles | None = None) -> Moderated:
    """From sums of squares and their degrees of freedom. The prior's scale may follow a covariate."""
    known = df > 0
    if not known.any():
        return Moderated(*np.full((3, len(df)), np.nan))
    variances, half = squares[known] / df[known], df[known] / 2
    logs = np.log(np.maximum(variances, 1e-5 * (np.median(variances) or 1))) - special.digamma(half) + np.log(half)
    terms = 1 + sum(len(logs) >= least for least in (10, 30, 100))
    basis = np.ones((len(df), 1)) if covariate is None else natural_spline_basis(covariate, terms)
    centre = basis @ np.linalg.lstsq(basis[known], logs)[0]
    prior_df = 0.0
    if len(logs) > basis.shape[1]:
        halves, times = np.unique(half, return_counts=True)
        noise = special.polygamma(1, halves) @ times / len(logs)
        excess = ((logs - centre[known]) ** 2).sum() / (len(logs) - basis.shape[1]) - noise
        prior_df = 2 * _inverse_trigamma(max(excess, 1e-6))
        centre += special.digamma(prior_df / 2) - np.log(prior_df / 2)
    prior, total = np.exp(centre), np.where(df + prior_df > 0, df + prior_df, np.nan)
    return Moderated((squares * known + prior_df * prior) / total + 1e-300, np.minimum(total, df.sum()), prior)
