"""Controlling the false discovery rate."""

import numpy as np

from splicenet.core.encoding import Doubles


def step_up(ascending: Doubles, factors: Doubles) -> Doubles:
    """Adjusted p-values: each times its factor, and no larger than any later one."""
    return np.asarray(np.minimum(np.minimum.accumulate((ascending * factors)[::-1])[::-1], 1))


def adjust(p: Doubles) -> Doubles:
    """Benjamini and Hochberg's q-values. A NaN is a test that was not made."""
    tests = int((~np.isnan(p)).sum())
    order, rank, q = np.argsort(p)[:tests], np.arange(1.0, tests + 1), np.full(len(p), np.nan)
    q[order] = step_up(p[order], tests / rank)
    return q


def benjamini_yekutieli(ascending: Doubles, tests: int) -> Doubles:
    """q-values, under any dependence, for the smallest p-values of so many tests.

    If larger p-values were left out, the q-values can only be too large.
    """
    from scipy import special

    harmonic = special.digamma(tests + 1) + np.euler_gamma
    return step_up(ascending, tests * harmonic / np.arange(1, len(ascending) + 1))
