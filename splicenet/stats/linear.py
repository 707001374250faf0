"""Weighted least squares for many responses at once, with one design."""

from typing import NamedTuple

import numpy as np

from splicenet.core.encoding import Doubles

RIDGE = 1e-8
"""Keeps a coefficient finite where no observation with any weight bears on it."""


def information(weights: Doubles, design: Doubles, ridge: Doubles | float = RIDGE) -> Doubles:
    """X'WX as (p, p, responses), for weights of (responses, n) and a design of (n, p)."""
    n, p = design.shape
    matrices = ((design[:, :, None] * design[:, None]).reshape(n, -1).T @ weights.T).reshape(p, p, -1)
    matrices[range(p), range(p)] += np.reshape(ridge, (-1, 1))
    return np.asarray(matrices)


def invert(matrices: Doubles) -> tuple[Doubles, Doubles]:
    """Inverses and log determinants of positive definite (p, p, responses), swept in place.

    LAPACK takes the matrices one at a time, which for small p is several times slower.
    """
    log_determinant = np.zeros(matrices.shape[-1])
    for k in range(len(matrices)):
        pivot = np.maximum(matrices[k, k], RIDGE / 2)
        row, column = matrices[k] / pivot, matrices[:, k].copy()
        matrices -= column[:, None] * row
        matrices[k], matrices[:, k] = row, -column / pivot
        matrices[k, k] = 1 / pivot
        log_determinant += np.log(pivot)
    return matrices, log_determinant


def solve(inverses: Doubles, vectors: Doubles) -> Doubles:
    """Each inverse times its row of (responses, p)."""
    return np.asarray((inverses * vectors.T).sum(axis=1).T)


class LinearFit(NamedTuple):
    coefficients: Doubles
    """(responses, p)"""
    unscaled: Doubles
    """(responses, p): each coefficient's variance if the residual variance were 1."""
    squares: Doubles
    """The weighted sum of squared residuals."""


def least_squares(values: Doubles, design: Doubles, weights: Doubles) -> LinearFit:
    inverses, _ = invert(information(weights, design))
    coefficients = solve(inverses, (weights * values) @ design)
    fitted = coefficients @ design.T
    return LinearFit(coefficients, np.diagonal(inverses), (weights * (values - fitted) ** 2).sum(axis=1))
