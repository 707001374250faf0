"""The convolution as one fused Triton kernel: product, bias, residual, normalisation and activation."""

from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl

from splicenet.engine import plan
from splicenet.engine.device.program import DEPTH_MULTIPLE, DeviceLayer, Launch

LO, HI, OWN, LEFT, RIGHT, FIELDS = map(tl.constexpr, (plan.LO, plan.HI, plan.OWN, plan.LEFT, plan.RIGHT, plan.FIELDS))

_VARYING = [
    "source_rows",
    "raw_rows",
    "active_rows",
    "jobs",
    "bands",
    "node",
    "source_node",
    "residual_node",
    "dilation",
    "radius",
    "steps",
]


@triton.jit
def _span(spans: tl.tensor, node: tl.tensor, jobs: tl.tensor, job: tl.tensor) -> tl.tuple:
    at = spans + node * FIELDS * jobs + job[:, None]
    return (
        tl.load(at + LO * jobs),
        tl.load(at + HI * jobs),
        tl.load(at + OWN * jobs),
        tl.load(at + LEFT * jobs),
        tl.load(at + RIGHT * jobs),
    )


@triton.jit
def _locate(span: tl.tuple, position: tl.tensor) -> tl.tensor:
    lo, hi, own, left, right = span
    return position + tl.where(position < lo, left, tl.where(position < hi, own, right))


@triton.jit(do_not_specialize=_VARYING, do_not_specialize_on_alignment=["spans", "job_of", "first_band"])
def convolve_bands(
    source: tl.tensor,
    raw: tl.tensor,
    active: tl.tensor,
    weights: tl.tensor,
    constants: tl.tensor,
    spans: tl.tensor,
    job_of: tl.tensor,
    first_band: tl.tensor,
    source_rows: tl.tensor,
    raw_rows: tl.tensor,
    active_rows: tl.tensor,
    jobs: tl.tensor,
    bands: tl.tensor,
    node: tl.tensor,
    source_node: tl.tensor,
    residual_node: tl.tensor,
    dilation: tl.tensor,
    radius: tl.tensor,
    steps: tl.tensor,
    leak: tl.tensor,
    CHANNELS: tl.constexpr,
    GROUP: tl.constexpr,
    RESIDUAL: tl.constexpr,
    KEEP_RAW: tl.constexpr,
    ACTIVATE: tl.constexpr,
    BANDS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """A block of BANDS rows by COLUMNS columns of one member's product. See `program` for the terms."""
    member = tl.program_id(2).to(tl.int64)
    band = tl.program_id(0) * BANDS + tl.arange(0, BANDS)
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    # Spare bands and inputs repeat real ones, so the loop needs no masks.
    real = tl.minimum(band, bands - 1)
    job = tl.load(job_of + real)
    within = (real - tl.load(first_band + job))[:, None]
    lo, hi, own, _, _ = _span(spans, node, jobs, job)
    start = lo + within // dilation * (GROUP * dilation) + within % dilation

    span = _span(spans, source_node, jobs, job)
    source += member * source_rows * CHANNELS
    weights += member * steps * (DEPTH * GROUP * CHANNELS) + tl.arange(0, DEPTH)[:, None] * (GROUP * CHANNELS) + column
    total = tl.zeros((BANDS, COLUMNS), dtype=tl.float32)
    for step in range(steps):
        depth = step * DEPTH + tl.arange(0, DEPTH)[None, :]
        position = tl.minimum(start - radius + depth // CHANNELS * dilation, hi + radius - 1)
        inputs = tl.load(source + _locate(span, position) * CHANNELS + depth % CHANNELS)
        total = tl.dot(inputs, tl.load(weights + step * (DEPTH * GROUP * CHANNELS)), total)

    channel = column % CHANNELS
    position = start + column // CHANNELS * dilation
    wanted = (position < hi) & (band < bands)[:, None]
    constants += member * (3 * CHANNELS) + channel
    raw += member * raw_rows * CHANNELS
    total += tl.load(constants)
    if RESIDUAL:
        row = _locate(_span(spans, residual_node, jobs, job), position)
        total += tl.load(raw + row * CHANNELS + channel, mask=wanted, other=0.0).to(tl.float32)
    place = (position + own) * CHANNELS + channel
    if KEEP_RAW:
        tl.store(raw + place, total, mask=wanted)
    if ACTIVATE:
        total = total * tl.load(constants + CHANNELS) + tl.load(constants + 2 * CHANNELS)
        # Unlike a maximum, this lets an overflow through as NaN, where it is noticed.
        tl.store(
            active + member * active_rows * CHANNELS + place, tl.where(total > 0, total, total * leak), mask=wanted
        )


@dataclass(frozen=True)
class TritonKernels:
    """Half precision with float32 sums. The fields set the block of the product that one program computes."""

    bands: int = 128
    columns: int = 128
    warps: int = 8
    stages: int = 3
    dtype: torch.dtype = torch.float16

    def group(self, channels: int) -> int:
        return max(self.columns // channels, 1)

    def arguments(self, layer: DeviceLayer, launch: Launch) -> dict[str, Any]:
        """The kernel's arguments by name."""
        return {
            "source": launch.source,
            "raw": launch.raw,
            "active": launch.active,
            "weights": layer.weights,
            "constants": layer.constants,
            "spans": launch.spans,
            "job_of": launch.job,
            "first_band": launch.first_band,
            "source_rows": launch.source.shape[1],
            "raw_rows": launch.raw.shape[1],
            "active_rows": launch.active.shape[1],
            "jobs": len(launch.first_band),
            "bands": len(launch.job),
            "node": launch.node,
            "source_node": layer.layer.source,
            "residual_node": layer.layer.residual or 0,
            "dilation": layer.layer.dilation,
            "radius": layer.layer.radius,
            "steps": layer.weights.shape[1] // DEPTH_MULTIPLE,
            "leak": float(layer.leak or 0),
            "CHANNELS": launch.source.shape[2],
            "GROUP": layer.group,
            "RESIDUAL": layer.layer.residual is not None,
            "KEEP_RAW": layer.keep_raw,
            "ACTIVATE": layer.leak is not None,
            "BANDS": self.bands,
            "COLUMNS": self.columns,
            "DEPTH": DEPTH_MULTIPLE,
        }

    def convolve(self, layer: DeviceLayer, launch: Launch) -> None:
        members, _, columns = layer.weights.shape
        grid = (triton.cdiv(len(launch.job), self.bands), columns // self.columns, members)
        convolve_bands[grid](
            **self.arguments(layer, launch), num_warps=self.warps, num_stages=self.stages, enable_fp_fusion=True
        )
