"""A plan carried out on a torch device, one launch a layer for all jobs and ensemble members.

Each convolution is one matrix product. A *band* is `group` outputs, one dilation apart. Its row of
the product holds the `width + group - 1` inputs that they read, and the kernel is repeated down
the diagonal of the weights. That makes the product wide enough for a GPU's matrix unit, and reads
each input `group` times less often.

Nothing here waits for the device.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from splicenet.core.encoding import Floats
from splicenet.engine.backend import beside, site_probabilities
from splicenet.engine.batch import Batch
from splicenet.engine.graph import Graph, Layer
from splicenet.engine.plan import HI, LEFT, LO, OWN, RIGHT, make_plan

DEPTH_MULTIPLE = 64


@dataclass(frozen=True)
class DeviceLayer:
    layer: Layer
    group: int
    weights: Tensor
    """(members, inputs * channels, group * channels), with zero rows up to a multiple of `DEPTH_MULTIPLE`."""
    constants: Tensor
    """(members, 3, channels): the bias, then the scale and shift of the convolution that reads the result."""
    leak: float | None
    """That convolution's activation is applied here, once. None if there is no such convolution."""
    keep_raw: bool
    """Whether the result is also read as it is: as a residual, by a tap, or as the logits."""


@dataclass(frozen=True)
class Launch:
    """One layer's work. Arenas are (members, rows, channels), and their last row is spare."""

    source: Tensor
    raw: Tensor
    """Holds the residual, and takes the result."""
    active: Tensor
    """Takes the activated result."""
    spans: Tensor
    """(nodes, FIELDS, jobs)"""
    node: int
    job: Tensor
    """(bands,): the job of each."""
    first_band: Tensor
    """(jobs,)"""


class Kernels(Protocol):
    """The primitive that a back end supplies."""

    @property
    def dtype(self) -> torch.dtype: ...

    def group(self, channels: int) -> int: ...

    def convolve(self, layer: DeviceLayer, launch: Launch) -> None: ...


def activate(x: Tensor, constants: Tensor, leak: float) -> Tensor:
    return torch.nn.functional.leaky_relu(x * constants[:, 1:2] + constants[:, 2:3], leak)


def locate(span: Tensor, position: Tensor) -> Tensor:
    """The arena rows of positions. `span` is (FIELDS, ...) and broadcasts against them."""
    return position + torch.where(
        position < span[LO], span[LEFT], torch.where(position < span[HI], span[OWN], span[RIGHT])
    )


def _banded(kernel: Floats, group: int) -> Floats:
    members, width, channels, _ = kernel.shape
    bands = np.zeros((members, width + group - 1, channels, group, channels), dtype=np.float32)
    for output in range(group):
        bands[:, output : output + width, :, output] = kernel
    matrix = bands.reshape(members, -1, group * channels)
    return np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % DEPTH_MULTIPLE), (0, 0)))


class Program:
    """A graph's weights on one device, for one set of kernels."""

    def __init__(self, graph: Graph, kernels: Kernels, device: torch.device) -> None:
        self._graph, self.kernels, self._device = graph, kernels, device
        self._group = kernels.group(graph.channels)
        readers = {layer.source: layer for layer in graph.layers if not layer.is_tap}
        read_raw = {layer.source if layer.is_tap else layer.residual for layer in graph.layers}

        def constants(node: int, bias: Floats) -> Tensor:
            norm = (readers[node].scale, readers[node].shift) if node in readers else (bias, bias)
            return torch.tensor(np.stack([bias, *norm], axis=1), device=device)

        self.layers = [
            DeviceLayer(
                layer,
                self._group,
                torch.tensor(_banded(layer.kernel, self._group), device=device, dtype=kernels.dtype),
                constants(node, layer.bias),
                readers[node].leak if node in readers else None,
                layer.is_tap or node in read_raw,
            )
            for node, layer in enumerate(graph.layers, 1)
        ]
        self._embedding = torch.tensor(graph.embedding, device=device)
        self._active_embedding = activate(self._embedding, constants(0, graph.embedding[:, 0]), readers[0].leak)
        self._dilations = np.array([layer.dilation for layer in graph.layers])[:, None]

    @property
    def bytes_per_position(self) -> int:
        """Three nodes, raw and activated, are live at a time."""
        return 6 * self._graph.members * self._graph.channels * self.kernels.dtype.itemsize

    def _upload(self, values: NDArray[Any]) -> Tensor:
        tensor: Tensor = beside(values.astype(np.int32), self._embedding)
        return tensor

    def _arena(self, rows: int, dtype: torch.dtype) -> Tensor:
        graph = self._graph
        if (rows + 1) * graph.channels >= 2**31:
            raise torch.OutOfMemoryError("the arena is too large for 32-bit offsets")
        return torch.empty((graph.members, rows + 1, graph.channels), dtype=dtype, device=self._device)

    def _embed(self, raw: Tensor, active: Tensor, first: int, bases: Tensor) -> None:
        for arena, table in ((raw, self._embedding), (active, self._active_embedding)):
            arena[:, first : first + len(bases)] = table.to(arena.dtype).index_select(1, bases)

    def tracks(self, batch: Batch) -> Tensor:
        """(members, 2, positions) probabilities."""
        plan = make_plan(self._graph, batch)
        whole, rest = np.divmod(plan.spans[1:, HI] - plan.spans[1:, LO], self._group * self._dilations)
        counts = whole * self._dilations + np.minimum(rest, self._dilations)
        spans, bands, first_bands = map(self._upload, (plan.spans, counts, np.cumsum(counts, axis=1) - counts))
        raw, active = (self._arena(plan.rows, self.kernels.dtype) for _ in range(2))
        logits = self._arena(plan.logit_rows, torch.float32)
        bases = beside(plan.bases, self._embedding).int()
        self._embed(raw, active, int(plan.spans[0, OWN, 0] + plan.spans[0, LO, 0]), bases)
        for index, (layer, total) in enumerate(zip(self.layers, counts.sum(axis=1).tolist(), strict=True)):
            self._convolve(layer, index + 1, (raw, active, logits), spans, bands[index], first_bands[index], total)
        return self._read(logits, spans[-1], plan.window_starts - batch.window_offsets, plan.window_lengths)

    def _convolve(
        self,
        layer: DeviceLayer,
        node: int,
        arenas: tuple[Tensor, ...],
        spans: Tensor,
        bands: Tensor,
        first_band: Tensor,
        total: int,
    ) -> None:
        raw, active, logits = arenas
        source, target = (raw, logits) if layer.layer.is_tap else (active, raw)
        job = torch.repeat_interleave(bands, output_size=total)
        self.kernels.convolve(layer, Launch(source, target, active, spans, node, job, first_band))

    def _read(self, logits: Tensor, span: Tensor, origins: NDArray[Any], lengths: NDArray[Any]) -> Tensor:
        total = int(lengths.sum())
        job = torch.repeat_interleave(self._upload(lengths), output_size=total)
        rows = locate(span[:, job], self._upload(origins)[job] + torch.arange(total, device=self._device))
        probabilities: Tensor = site_probabilities(
            logits[..., : self._graph.outputs].index_select(1, rows).mT.contiguous()
        )
        return probabilities
