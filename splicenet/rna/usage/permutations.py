"""Relabellings of two groups of samples."""

import math
from itertools import combinations

import numpy as np

from splicenet.core.encoding import Doubles, Flags


def relabellings(second: Flags, most: int, generator: np.random.Generator) -> Flags:
    """(splits, samples), the observed one first: every way to split the samples into such groups, or `most` ways."""
    n, k = len(second), int(second.sum())
    if math.comb(n, k) // (1 + (2 * k == n)) <= most:
        splits = np.array([np.isin(range(n), chosen) for chosen in combinations(range(n), k)])
    else:
        splits = generator.permuted(np.tile(second, (most - 1, 1)), axis=1)
    # With equal groups, a split and its mirror image are the same.
    splits = splits ^ (splits[:, :1] != second[0]) if 2 * k == n else splits
    splits = np.unique(splits, axis=0)
    return np.concatenate([[second], splits[(splits != second).any(axis=1)]])


def pooled_p(statistics: Doubles) -> Doubles:
    """For (splits, features): the first row's p-values against the other rows of all features together."""
    null = np.sort(statistics[1:][~np.isnan(statistics[1:])])
    p = (1 + len(null) - null.searchsorted(statistics[0] * (1 - 1e-9))) / (1 + len(null))
    return np.where(np.isnan(statistics[0]), np.nan, p)
