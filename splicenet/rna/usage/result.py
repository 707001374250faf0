"""What every method returns."""

from typing import NamedTuple

import numpy as np

from splicenet.core.encoding import Doubles, Flags, Ints
from splicenet.rna.counts import Columns
from splicenet.stats.fdr import adjust


class Result(NamedTuple):
    genes: Columns
    """`p`, `q` and any `statistic`, for each gene of the counts. NaN where it was not tested."""
    parts: dict[str, Columns]
    """Under `bins`, `events`, `junctions` or `modules`: columns for each row. `gene` numbers the rows' genes."""


def with_q(p: Doubles) -> Columns:
    return {"p": p, "q": adjust(p)}


def placed(values: Doubles, rows: Flags | Ints, size: int) -> Doubles:
    """An array with these values at these rows, and NaN elsewhere."""
    whole = np.full(size, np.nan)
    whole[rows] = values
    return whole
