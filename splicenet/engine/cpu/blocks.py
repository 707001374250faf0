"""The straight-line pieces of the convolution: small DFTs, matrix products and row operations.

Arguments are addresses, counts and strides in floats. A complex *point* is a vector of real parts
followed by a vector of imaginary parts.
"""

from math import cos, pi, sin

from splicenet.engine.cpu.simd import LANES, Index, Vector, block

EVEN_FACTOR = 16
ODD_FACTORS = (3, 5, 7, 9)
"""A tile has `EVEN_FACTOR * odd` points. The factors are coprime, so its DFT needs no twiddles."""

POINT = 2 * LANES
LINE = (EVEN_FACTOR + 1) * POINT
"""A tile is `odd` lines of points. The spare point keeps lines from sharing a cache set."""

ROWS = 6
COLUMNS = 2 * LANES
"""A product's block of results: twelve registers, which fits AVX2 and hides the latency of AVX-512."""

FETCH_STEPS = 4
"""`mix` prefetches the next frequency's weights in this many parts, one a call."""

_FETCHED = LANES * COLUMNS // FETCH_STEPS
_CACHE_LINE = 16

Complex = tuple[Vector, Vector]


def _plus_minus(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


def _even_dft(x: list[Complex]) -> list[Complex]:
    size = len(x)
    evens, odds = _dft(x[0::2]), _dft(x[1::2])
    pairs = []
    for k, ((a, b), (re, im)) in enumerate(zip(evens, odds, strict=True)):
        if k == 0:
            pairs.append(_plus_minus((a, b), (re, im)))
        elif 4 * k == size:
            pairs.append(((a + im, b - re), (a - im, b + re)))
        else:
            # With the cosine taken out of the twiddle, the butterfly is six fused multiply-adds.
            cosine, sine = cos(2 * pi * k / size), sin(2 * pi * k / size)
            u, v = re + im * (sine / cosine), im - re * (sine / cosine)
            pairs.append(((a + u * cosine, b + v * cosine), (a + u * -cosine, b + v * -cosine)))
    return [pair[0] for pair in pairs] + [pair[1] for pair in pairs]


def _odd_dft(x: list[Complex]) -> list[Complex]:
    size = len(x)
    sums, differences = zip(*(_plus_minus(x[j], x[-j]) for j in range(1, size // 2 + 1)), strict=True)
    result = [(sum((s[0] for s in sums), x[0][0]), sum((s[1] for s in sums), x[0][1]))] * size
    for k in range(1, size // 2 + 1):
        angles = [2 * pi * (j * k % size) / size for j in range(1, size // 2 + 1)]
        a, b = (sum((s[i] * cos(t) for s, t in zip(sums, angles, strict=True)), x[0][i]) for i in (0, 1))
        sines = [[d[i] * sin(t) for d, t in zip(differences, angles, strict=True) if t] for i in (0, 1)]
        re, im = (sum(terms[1:], terms[0]) for terms in sines)
        result[k], result[-k] = (a + im, b - re), (a - im, b + re)
    return result


def _dft(x: list[Complex]) -> list[Complex]:
    return x if len(x) == 1 else _odd_dft(x) if len(x) % 2 else _even_dft(x)


def _dft_in_place(at: Index, size: int, stride: int) -> None:
    points = [(at[i * stride], at[i * stride + LANES]) for i in range(size)]
    for i, (re, im) in enumerate(_dft(points)):
        at[i * stride], at[i * stride + LANES] = re, im


@block
def transform(tile: Index, odd: Index, even: Index) -> None:
    """The two-dimensional DFT, in place, of `odd` lines of `even` points."""
    with odd.times() as i:
        _dft_in_place(tile + i * LINE, EVEN_FACTOR, POINT)
    for size in ODD_FACTORS:
        with odd.equals(size), even.times() as i:
            _dft_in_place(tile + i * POINT, size, LINE)


def _accumulate(
    sums: list[Vector], staged: Index, weights: Index, vectors: Index, ahead: Index | None = None
) -> list[Vector]:
    """`sums` plus staged rows, (vectors, ROWS, LANES), times weights, (channels, COLUMNS)."""
    sums = list(sums)
    with vectors.times(sums) as vector:
        x, w = staged + vector * (ROWS * LANES), weights + vector * (LANES * COLUMNS)
        if ahead is not None:
            for at in range(0, _FETCHED, _CACHE_LINE):
                ahead.prefetch(vector * _FETCHED + at)
        for lane in range(LANES):
            columns = w[lane * COLUMNS], w[lane * COLUMNS + LANES]
            for row in range(ROWS):
                value = x.broadcast(row * LANES + lane)
                for half in (0, 1):
                    sums[2 * row + half] += value * columns[half]
    return sums


@block
def mix(bin_: Index, mirror: Index, plane: Index, vectors: Index, weights: Index, staged: Index, ahead: Index) -> None:
    """Mix the channels of one frequency and of its mirror image, in place, for ROWS / 2 tiles.

    A tile has a plane of points for each of its `vectors`. The kernel is real, so the mirror's
    weights are the conjugates, and exchanging its two parts lets it use the same ones. A complex
    product takes three real ones (Gauss): `weights` is (column blocks, 3, channels, COLUMNS).
    Results are stored with their parts exchanged, which turns the next `transform` into an inverse.
    """
    tiles = [at + plane * vectors * i for i in range(ROWS // 2) for at in (bin_, mirror)]
    parts = [(0, LANES), (LANES, 0)] * (ROWS // 2)
    part = vectors * (ROWS * LANES)
    with vectors.times() as vector:
        to = staged + vector * (ROWS * LANES)
        for row, (tile, (real, imaginary)) in enumerate(zip(tiles, parts, strict=True)):
            at = tile + plane * vector
            re, im = at[real], at[imaginary]
            to[row * LANES], (to + part)[row * LANES], (to + part * 2)[row * LANES] = re + im, im, re
    matrix = vectors * (LANES * COLUMNS)
    fetched = vectors * _FETCHED
    with vectors.halved().times() as column:
        w, fetch = weights + matrix * column * 3, ahead + fetched * column * 3
        shared = _accumulate(staged.zeros(2 * ROWS), staged, w, vectors, fetch)
        for which in (1, 2):
            sums = _accumulate(shared, staged + part * which, w + matrix * which, vectors, fetch + fetched * which)
            for row, tile in enumerate(tiles):
                for half in (0, 1):
                    (tile + plane * (column * 2 + half))[parts[row][2 - which]] = sums[2 * row + half]


@block
def multiply(out: Index, vectors: Index, weights: Index, staged: Index) -> None:
    """Staged rows times real weights, (column blocks, channels, COLUMNS), laid out as the rows are."""
    with vectors.halved().times() as column:
        sums = _accumulate(staged.zeros(2 * ROWS), staged, weights + vectors * column * (LANES * COLUMNS), vectors)
        for row in range(ROWS):
            for half in (0, 1):
                (out + column * (2 * ROWS * LANES))[(half * ROWS + row) * LANES] = sums[2 * row + half]


@block
def activate(to: Index, stride: Index, row: Index, vectors: Index, constants: Index) -> None:
    """Normalise and activate a row. `constants` is (vectors, 4, LANES): scale, shift, leak and bias."""
    with vectors.times() as vector:
        at = constants + vector * (4 * LANES)
        x = row[vector * LANES] * at[0] + at[LANES]
        to[vector * stride] = x.maximum(x * at[2 * LANES])


@block
def finish(row: Index, source: Index, stride: Index, residual: Index, vectors: Index, constants: Index) -> None:
    """Write a row of results with the bias and the residual row added."""
    with vectors.times() as vector:
        bias = constants[vector * (4 * LANES) + 3 * LANES]
        row[vector * LANES] = source[vector * stride] + bias + residual[vector * LANES]
