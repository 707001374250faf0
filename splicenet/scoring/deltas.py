"""The largest gains and losses in each window. It uses only the array API, so it runs where the tracks are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from splicenet.engine.backend import Array, beside, to_host
from splicenet.engine.predictor import Tracks
from splicenet.scoring.alignment import Alignment, align, gather
from splicenet.scoring.windows import Windows


@dataclass(frozen=True)
class Deltas:
    """One row a target. The four events are acceptor gain and loss, then donor gain and loss."""

    delta: NDArray[Any]
    offset: NDArray[Any]
    ref: NDArray[Any]
    alt: NDArray[Any]
    """(targets, 4)"""
    masked_score: NDArray[Any]
    spread: NDArray[Any]
    """(targets,). The spread of one member is NaN."""


def _aligned(tracks: Array, alignment: Alignment) -> tuple[Array, Array]:
    """REF and ALT values, (..., 2, targets, columns)."""
    xp = array_namespace(tracks)
    ref, alt = gather(tracks, alignment.ref), gather(tracks, alignment.alt)
    if (pooled := alignment.pooled) is not None:
        most = xp.max(alt * pooled, axis=-1, keepdims=True)
        alt = xp.where(pooled, most * (alignment.ref < tracks.shape[-1] - 1), alt)
    return ref, alt


def _reduce(members: Array, mean: Array, annotated: Array, windows: Windows, mask: bool) -> list[Array]:
    xp = array_namespace(mean)
    alignment = align(mean, windows)
    is_site = gather(annotated, xp.where(alignment.ref < annotated.shape[-1], alignment.ref, annotated.shape[-1] - 1))

    def masked(change: Array) -> Array:
        return change * ((change < 0) == is_site)

    ref, alt = _aligned(mean, alignment)
    change = alt - ref
    kept = masked(change)
    change = kept if mask else change
    best = xp.stack([xp.argmax(change, axis=-1), xp.argmin(change, axis=-1)], axis=-1)
    offset = xp.broadcast_to(alignment.offset, change.shape)
    delta, offset, ref, alt = (
        xp.reshape(xp.permute_dims(xp.take_along_axis(values, best, axis=2), (1, 0, 2)), (-1, 4))
        for values in (change, offset, ref, alt)
    )
    delta = delta * beside(np.array([1, -1, 1, -1], dtype=np.float32), delta)
    masked_score = xp.max(xp.abs(kept), axis=(0, 2))
    spread = xp.full_like(masked_score, np.nan)
    if members.shape[0] > 1:
        each_ref, each_alt = _aligned(members, alignment)
        each = masked(each_alt - each_ref) if mask else each_alt - each_ref
        spread = xp.std(xp.max(xp.abs(each), axis=(1, 3)), axis=0)
    return [xp.where(delta > 0, delta, 0.0), offset, ref, alt, masked_score, spread]


def largest_deltas(tracks: Tracks, windows: Windows, annotated: NDArray[np.bool_], *, mask: bool) -> Deltas:
    """With `mask`, gains at annotated sites and losses at others are 0 before any maximum is taken."""
    xp = array_namespace(tracks.members)
    members = xp.concat([tracks.members, xp.zeros_like(tracks.members[..., :1])], axis=-1)
    mean, sites = xp.mean(members, axis=0), beside(np.pad(annotated, ((0, 0), (0, 1))), members)
    # Windows are padded to a common length, so only those within a factor of two go together.
    size_class = np.frexp(windows.length + windows.inserted)[1]
    groups = [np.flatnonzero(size_class == size) for size in np.unique(size_class)]
    parts = [_reduce(members, mean, sites, windows.take(rows), mask) for rows in groups]
    order = np.argsort(np.concatenate(groups))
    return Deltas(*(to_host(xp.concat(field))[order] for field in zip(*parts, strict=True)))
