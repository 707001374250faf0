"""Index arithmetic for many spans of different lengths, laid end to end."""

import numpy as np

from splicenet.core.encoding import Ints


def offsets(lengths: Ints) -> Ints:
    """Where each span begins."""
    return np.cumsum(lengths) - lengths


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Every `range(start, start + length)`, concatenated."""
    return np.repeat(starts - offsets(lengths), lengths) + np.arange(lengths.sum())
