"""The windows that baselines read: 20 intron and 3 exon bases for an acceptor, 3 and 6 for a donor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicenet.core.encoding import Bases, Ints, N

WIDTHS = (23, 9)
ACCEPTOR_SITE, DONOR_SITE = SITE_INDEX = (20, 2)
"""The index of the site's own base in its window."""


class Sites(NamedTuple):
    windows: Bases
    """(sites, width), without N."""
    weights: NDArray[np.float64]


def site_windows(bases: Bases, kind: int, places: Ints, weights: NDArray[np.float64]) -> Sites:
    """The windows at these places that lie wholly on real sequence."""
    padded = np.pad(bases, WIDTHS[kind], constant_values=N)
    windows = padded[places[:, None] + WIDTHS[kind] - SITE_INDEX[kind] + np.arange(WIDTHS[kind])]
    whole = (windows != N).all(axis=1)
    return Sites(windows[whole], weights[whole])
