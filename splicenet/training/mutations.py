"""Mutated copies of a gene, dense in changes that matter to splicing."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from splicenet.core.encoding import Bases, Floats, Ints, N, encode

_CONSENSUS = (("TTTTTTTTTTNCAGG", 14), ("CAGGTAAGT", 2))
"""Of acceptors and donors, with the index of the site's own base."""

_REACH = ((-30, 4), (-4, 7))
"""Where most variants that break an acceptor or a donor lie, the branch point included."""

_CRYPTIC_RATE, _FLANK = 6.0, (150, 600)
_NEAR_RATE, _PLANT_RATE, _BACKGROUND, _INDEL_SHARE = 0.45, 0.3, 0.01, 0.12


def _plant(bases: Bases, near: int, generator: np.random.Generator) -> None:
    """Bring one of the most site-like stretches around `near` a base or two closer to the consensus."""
    motif = encode(_CONSENSUS[kind := generator.integers(2)][0])
    start = max(near - 200, 0)
    if len(region := bases[start : near + 200]) < len(motif):
        return
    core = np.ones(len(motif)) * (motif != N)
    site = _CONSENSUS[kind][1]
    core[slice(site + 1, site + 3) if kind else slice(site - 2, site)] = 2.5
    wrong = (sliding_window_view(region, len(motif)) != motif) * core
    best = int(np.argmin(wrong.sum(axis=1) + 2.5 * generator.random(len(wrong))))
    chosen = np.argsort(-wrong[best] * (0.5 + generator.random(len(motif))))[: generator.integers(1, 3)]
    chosen = chosen[wrong[best, chosen] > 0]
    bases[start + best + chosen] = motif[chosen]


def mutated_copy(bases: Bases, scores: Floats, generator: np.random.Generator) -> tuple[Bases, Ints]:
    """A copy, and the original position of each of its bases, which is -1 for an inserted one.

    `scores` is (2, length). Every real site and a draw of the cryptic ones is kept with its flanks,
    and the rest of each intron is cut out, so that labelling the copy is cheap.
    """
    kinds, sites = np.nonzero(generator.random(scores.shape, dtype=np.float32) < _CRYPTIC_RATE * scores)
    changed, length = bases.copy(), len(bases)
    anchors = np.concatenate([sites, [0, length - 1]])
    edges = np.zeros(length + 1, dtype=np.int64)
    np.add.at(edges, np.maximum(anchors - generator.integers(*_FLANK, len(anchors)), 0), 1)
    np.add.at(edges, np.minimum(anchors + generator.integers(*_FLANK, len(anchors)), length), -1)
    copies = (np.cumsum(edges[:-1]) > 0).astype(np.int64)

    for site in sites[generator.random(len(sites)) < _PLANT_RATE]:
        _plant(changed, int(site), generator)
    lo, hi = np.array(_REACH)[kinds].T
    offsets = np.where(
        generator.random(len(sites)) < 0.5, generator.integers(lo, hi), generator.integers(-4, 6, len(sites))
    )
    near = (sites + offsets)[generator.random(len(sites)) < _NEAR_RATE]
    background = generator.integers(length, size=generator.poisson(generator.exponential(_BACKGROUND) * length))
    places = np.clip(np.concatenate([near, background]), 0, length - 1)
    places = places[(copies[places] > 0) & (bases[places] != N)]
    is_indel = generator.random(len(places)) < _INDEL_SHARE
    substituted = places[~is_indel]
    changed[substituted] = (bases[substituted] + generator.integers(1, 4, len(substituted))) % 4
    for place in places[is_indel]:
        size = generator.geometric(0.3)
        if generator.random() < 0.6:
            copies[place + 1 : place + 1 + size] = 0
        else:
            copies[place] += size

    origins = np.repeat(np.arange(length), copies)
    inserted = np.diff(origins, prepend=-1) == 0
    result = changed[origins]
    result[inserted] = generator.integers(4, size=inserted.sum())
    return result, np.where(inserted, -1, origins)
