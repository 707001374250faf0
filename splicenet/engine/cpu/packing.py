"""A graph's weights in the layouts that the kernels read, and the choice of tile sizes."""

import threading

import numpy as np

from splicenet.core.encoding import Floats, Ints
from splicenet.engine.cpu import kernels
from splicenet.engine.cpu.blocks import COLUMNS, EVEN_FACTOR, ODD_FACTORS, ROWS
from splicenet.engine.cpu.simd import LANES
from splicenet.engine.graph import Graph, Layer
from splicenet.engine.plan import HI, LO, Plan


def aligned_zeros(*shape: int) -> Floats:
    """An array that begins on a cache line."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 16, dtype=np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def _address(array: Floats) -> int:
    return int(array.ctypes.data) // 4


def _pack_kernel(kernel: Floats, odd: int) -> Floats:
    """A (width, in, out) kernel in column blocks: itself at width 1, else three matrices for each frequency."""
    width, channels, _ = kernel.shape
    if width == 1:
        basis = np.ones((1, 1, 1))
    else:
        a, b = np.divmod(np.arange((odd // 2 + 1) * EVEN_FACTOR), EVEN_FACTOR)
        angles = 2 * np.pi * np.outer(a / odd + b / EVEN_FACTOR, np.arange(width))
        re, im = np.cos(angles), np.sin(angles)
        basis = np.stack([re, -re - im, im - re], axis=1) / (odd * EVEN_FACTOR)
    blocks = kernel.reshape(width, channels, -1, COLUMNS).transpose(2, 0, 1, 3).reshape(-1, width, channels * COLUMNS)
    packed = aligned_zeros(len(basis), len(blocks), basis.shape[1], channels * COLUMNS)
    np.matmul(basis.astype(np.float32)[:, None], blocks, out=packed)
    return packed


def _pack_constants(layer: Layer) -> Floats:
    """(members, vectors, 4, LANES): scale, shift, leak and bias."""
    fields = np.stack([layer.scale, layer.shift, np.full_like(layer.bias, layer.leak), layer.bias], axis=1)
    return np.ascontiguousarray(fields.reshape(len(fields), 4, -1, LANES).transpose(0, 2, 1, 3))


class PackedGraph:
    """Spectra are made when a tile size is first used, and kept."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._constants = aligned_zeros(len(graph.layers), graph.members, graph.channels // LANES, 4, LANES)
        self._constants[:] = [_pack_constants(layer) for layer in graph.layers]
        self._kernels: list[Floats] = []
        self._addresses = np.zeros((graph.members, len(graph.layers), max(ODD_FACTORS) + 1), dtype=np.int64)
        self._locks = [threading.Lock() for _ in range(graph.members)]
        self._fixed = np.array(
            [
                [layer.source, -1 if layer.residual is None else layer.residual, layer.width, layer.dilation]
                for layer in graph.layers
            ]
        )

    def steps(self, plan: Plan) -> Ints:
        """(waves, layers, fields) with the cheapest tile size for each, but without a member's addresses."""
        odds = np.array(ODD_FACTORS)[:, None, None]
        width, dilation = self._fixed[:, kernels.WIDTH, None], self._fixed[:, kernels.DILATION, None]
        valid = odds * EVEN_FACTOR - width + 1
        whole, rest = np.divmod(plan.spans[1:, HI] - plan.spans[1:, LO], np.maximum(valid, 1) * dilation)
        strips = np.add.reduceat(whole * dilation + np.minimum(rest, dilation), plan.waves[:-1], axis=2)
        # Reading the weights costs about as much as one more group of strips, and large tiles miss the cache more.
        cost = (-(-strips // ROWS) + 1) * odds * (1 + 0.02 * odds)
        best = np.where(valid > 0, cost, np.inf).argmin(axis=0)
        steps = np.empty((len(plan.waves) - 1, len(self._fixed), kernels.CONSTANTS + 1), dtype=np.int64)
        steps[..., : kernels.ODD] = self._fixed
        steps[..., kernels.ODD] = np.where(width > 1, odds.ravel()[best], 0).T
        steps[..., kernels.STRIPS] = np.take_along_axis(strips, best[None], axis=0)[0].T
        return steps

    def for_member(self, steps: Ints, member: int) -> Ints:
        """`steps` with the addresses of one member's weights."""
        layers, odds = np.arange(steps.shape[1]), steps[..., kernels.ODD]
        addresses = self._addresses[member]
        with self._locks[member]:
            for wave, layer in np.argwhere(addresses[layers, odds] == 0):
                if not addresses[layer, odd := odds[wave, layer]]:
                    packed = _pack_kernel(self._graph.layers[layer].kernel[member], odd)
                    self._kernels.append(packed)
                    addresses[layer, odd] = _address(packed)
        steps = steps.copy()
        steps[..., kernels.WEIGHTS] = addresses[layers, odds]
        steps[..., kernels.CONSTANTS] = _address(self._constants[0, member]) + layers * self._constants[0].size
        return steps
