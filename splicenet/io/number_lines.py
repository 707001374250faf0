"""Millions of lines that differ only in their numbers, formatted without a Python loop."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from splicenet.core.encoding import Ints
from splicenet.core.jit import cached_kernel

_MISSING = np.iinfo(np.int64).min
_ZERO, _POINT, _MINUS = b"0.-"


@cached_kernel
def _write(
    text: NDArray[np.uint8], ends: Ints, kinds: Ints, numbers: Ints, decimals: Ints, out: NDArray[np.uint8]
) -> int:
    at, columns = 0, len(numbers)
    for row in range(len(kinds)):
        for column in range(columns + 1):
            piece = kinds[row] * (columns + 1) + column
            for i in range(ends[piece], ends[piece + 1]):
                out[at] = text[i]
                at += 1
            if column == columns or numbers[column, row] == _MISSING:
                continue
            value = numbers[column, row]
            out[at] = _MINUS
            at += value < 0
            rest, digits, power = np.uint64(abs(value)), 1, 10
            while power <= abs(value) or digits <= decimals[column]:
                digits, power = digits + 1, power * 10
            at += digits + (decimals[column] > 0)
            place = at - 1
            for digit in range(1, digits + 1):
                out[place] = _ZERO + rest % np.uint64(10)
                rest, place = rest // np.uint64(10), place - 1
                if digit == decimals[column]:
                    out[place] = _POINT
                    place -= 1
    return at


def number_lines(
    templates: Sequence[Sequence[str]], kinds: Ints, columns: Sequence[tuple[NDArray[np.generic], int]]
) -> memoryview:
    """Line i is template `kinds[i]`, with row i of each column between its pieces.

    A column is its values and the decimals to show. NaN is left empty.
    """
    pieces = [piece.encode() for template in templates for piece in template]
    numbers = np.empty((len(columns), len(kinds)), dtype=np.int64)
    for row, (values, decimals) in zip(numbers, columns, strict=True):
        scaled = np.rint(values.astype(np.float64) * 10**decimals) if values.dtype.kind == "f" else values
        row[:] = np.where(np.isnan(scaled), _MISSING, scaled) if values.dtype.kind == "f" else scaled
    longest = max(len("".join(template).encode()) for template in templates) + 21 * len(columns)
    out = np.empty(longest * len(kinds), dtype=np.uint8)
    text, ends = np.frombuffer(b"".join(pieces), dtype=np.uint8), np.cumsum([0, *map(len, pieces)])
    return out[
        : _write(text, ends, kinds.astype(np.int64), numbers, np.array([decimals for _, decimals in columns]), out)
    ].data
