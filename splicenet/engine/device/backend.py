"""Queues batches on one or more torch devices.

A batch's whole work, its reduction and the copy of its results are queued without waiting. The
calling thread is then free to read, plan and write while the devices run.
"""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from splicenet.core.errors import SpliceNetError
from splicenet.engine.backend import Limits, Reduce, Wait, beside
from splicenet.engine.batch import Batch, Edits
from splicenet.engine.device.program import Kernels, Program
from splicenet.engine.device.torch_kernels import TorchKernels
from splicenet.engine.graph import Graph
from splicenet.engine.plain import PlainBackend
from splicenet.models.spec import ModelSpec
from splicenet.weights.model import Model

log = logging.getLogger(__name__)

_TOLERANCE = 0.1
"""Of the start-up check, in log probability. Half precision stays under a third of it."""

_UNKNOWN_MEMORY = 2 << 30


def probe_batch(context: int) -> Batch:
    """A small input with a substitution, a deletion and an insertion."""
    bases = np.random.default_rng(0).integers(4, size=2 * context + 100, dtype=np.uint8)
    start = np.array([30, 50, 70])
    edits = Edits(
        0 * start, start, start + np.array([1, 3, 0]), np.array([1, 0, 2]), (bases[:3] + 1) % 4, start - 20, start + 20
    )
    return Batch([bases], context, edits)


class _Device:
    def __init__(self, model: Model, graph: Graph, name: str, kernels: Kernels | None) -> None:
        self.device, self._graph = torch.device(name), graph
        self.events: list[Any] = []
        with self.selected():
            self.program = self._fastest(model, kernels)

    def selected(self) -> AbstractContextManager[Any]:
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()

    @cached_property
    def exact(self) -> Program:
        return Program(self._graph, TorchKernels(), self.device)

    def _fastest(self, model: Model, kernels: Kernels | None) -> Program:
        """Triton's program on CUDA, or that of `kernels`, if it agrees with the plain forward pass."""
        if kernels is None and self.device.type != "cuda":
            return self.exact
        batch = probe_batch(self._graph.context)
        [expected] = PlainBackend(model, device=str(self.device)).submit(batch, lambda tracks: [tracks])()
        try:
            if kernels is None:
                from splicenet.engine.device.triton_kernels import TritonKernels

                kernels = TritonKernels()
            program = Program(self._graph, kernels, self.device)
            error = np.abs(np.log(program.tracks(batch).cpu().numpy() + 1e-20) - np.log(expected + 1e-20)).max()
            if error <= _TOLERANCE:
                return program
            reason = f"they are off by {error:.2g} in log probability"
        except Exception as failure:  # no Triton, no C compiler, or a GPU that it does not support
            reason = f"{type(failure).__name__}: {str(failure).strip().rpartition(chr(10))[2]}"
        log.warning(
            "Warning: the fast kernels cannot be used on %s (%s). Using slower float32 operations.", self.device, reason
        )
        return self.exact

    @property
    def free_bytes(self) -> int:
        return torch.cuda.mem_get_info(self.device)[0] if self.device.type == "cuda" else _UNKNOWN_MEMORY

    def backlog(self) -> int:
        self.events = [event for event in self.events if not event.query()]
        return len(self.events)

    def download(self, tensors: Sequence[Tensor]) -> Wait:
        cuda = self.device.type == "cuda"
        copies = [tensor.to("cpu", non_blocking=cuda) for tensor in tensors]
        if event := torch.cuda.Event() if cuda else None:
            event.record()
            self.events.append(event)

        def wait() -> list[NDArray[Any]]:
            if event:
                event.synchronize()
            return [copy.numpy() for copy in copies]

        return wait


class DeviceBackend:
    """`devices` are torch's names for them. `kernels` replaces the choice of Triton on CUDA and torch elsewhere."""

    def __init__(self, model: Model, devices: Sequence[str], *, kernels: Kernels | None = None) -> None:
        assert isinstance(model.spec, ModelSpec)
        # Triton's blocks are powers of two.
        channels = max(1 << (max(model.spec.channels, model.spec.outputs) - 1).bit_length(), 32)
        graph = Graph(model.spec, model.members, channel_multiple=channels)
        self._devices = [_Device(model, graph, name, kernels) for name in devices]
        # An eighth of the free memory each for the runs, the cones and the windows leaves room for their logits.
        positions = min(device.free_bytes // (8 * device.program.bytes_per_position) for device in self._devices)
        self._least = Limits(runs=1, bases=4 * graph.context + 1000, edits=1, positions=1)
        self._set_limits(
            4096, min(positions, 4_000_000), min(2 * positions // (graph.context + 1), 2048), min(positions, 2_000_000)
        )
        self.depth = 16 * len(devices)

    def _set_limits(self, *values: int) -> None:
        self.limits = Limits(*map(max, values, astuple(self._least)))

    @property
    def programs(self) -> list[Program]:
        return [device.program for device in self._devices]

    def submit(self, batch: Batch, reduce: Reduce) -> Wait:
        device = min(self._devices, key=_Device.backlog)
        self._devices.append(self._devices.pop(self._devices.index(device)))
        wait = self._queue(device, device.program, batch, reduce)

        def result() -> list[NDArray[Any]]:
            finite, *results = wait()
            # Half precision ends at 65,504, which some model may pass on some input.
            return results if finite else self._queue(device, device.exact, batch, reduce)()[1:]

        return result

    def _queue(self, device: _Device, program: Program, batch: Batch, reduce: Reduce) -> Wait:
        with device.selected(), torch.no_grad():
            tracks = self._tracks(program, batch)
            return device.download([tracks.isfinite().all(), *reduce(tracks)])

    def _tracks(self, program: Program, batch: Batch) -> Tensor:
        try:
            return program.tracks(batch)
        except torch.OutOfMemoryError:
            pass  # The exception holds the failed arenas, so the retry must come after it.
        try:
            first, second, order = batch.halves()
        except ValueError:
            raise SpliceNetError(
                "the GPU has too little free memory for one variant. Free some, or use --device cpu."
            ) from None
        used = (
            len(batch.runs),
            sum(map(len, batch.runs)),
            len(batch.edits),
            int(batch.window_lengths[len(batch.runs) :].sum()),
        )
        self._set_limits(
            *(
                min(limit, size // 2) if size > 1 else limit
                for limit, size in zip(astuple(self.limits), used, strict=True)
            )
        )
        both = torch.cat([self._tracks(program, first), self._tracks(program, second)], dim=2)
        return both.index_select(2, beside(order, both))
