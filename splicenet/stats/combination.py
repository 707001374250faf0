"""Combining independent p-values, and controlling the false discovery rate."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

Doubles = NDArray[np.float64]
METHODS = ("fisher", "logit", "stouffer", "iut")


def combine(p_values: Doubles, method: str, weights: Doubles | None = None) -> Doubles:
    """One p-value for each column of (tests, cases).

    A NaN is a test that was not made. Only Stouffer's takes weights.
    """
    k = (~np.isnan(p_values)).sum(axis=0)
    p = np.clip(p_values, 1e-300, 1 - 1e-16)
    if method == "fisher":
        combined = special.chdtrc(2 * k, -2 * np.nansum(np.log(p), axis=0))
    elif method == "stouffer":
        each = ~np.isnan(p) * (1.0 if weights is None else weights[:, None])
        combined = special.ndtr(np.nansum(each * special.ndtri(p), axis=0) / np.linalg.norm(each, axis=0))
    elif method == "logit":
        # Mudholkar and George's approximation by Student's t.
        scale = np.sqrt(3 * (5 * k + 4) / (k * np.pi**2 * (5 * k + 2)))
        combined = special.stdtr(5 * k + 4, np.nansum(special.logit(p), axis=0) * scale)
    else:
        combined = np.nanmax(p_values, axis=0)
    return np.asarray(combined)


def benjamini_yekutieli(ascending: Doubles, tests: int) -> Doubles:
    """q-values, under any dependence, for the smallest p-values of so many tests.

    If larger p-values were left out, the q-values can only be too large.
    """
    harmonic = special.digamma(tests + 1) + np.euler_gamma
    raw = ascending * tests * harmonic / np.arange(1, len(ascending) + 1)
    return np.asarray(np.minimum(np.minimum.accumulate(raw[::-1])[::-1], 1))
