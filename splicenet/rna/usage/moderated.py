"""The default method: a test of every kind of evidence, combined for each gene.

Each bin, junction and isoform is set against the rest of its gene, and each event's inclusion against its skipping.
The gene's level is free in every sample, so neither its expression nor the noise in that can look like splicing.
"""

from collections.abc import Iterator

import numpy as np

from splicenet.core.encoding import Doubles, Flags, Ints
from splicenet.rna.counts import Columns, Counts
from splicenet.rna.design import Design
from splicenet.rna.usage.result import Result, with_q
from splicenet.stats.combination import simes_by_group
from splicenet.stats.glm import fit_glm
from splicenet.stats.mixed_test import mixed_test

_LEAST_READS = 5
_FEWEST_FOR_A_PRIOR = 100
_WEIGHTS = {"bins": 1.0, "junctions": 1.0, "events": 1.0, "isoforms": 2.0}
"""Isoforms draw on all of a gene's reads at once, so they have the most power where the annotation is right."""


def _pair_tests(pairs: Doubles, design: Design, alternative: Flags) -> Columns:
    """Features that isoforms differ in vary more between replicates than others, so each kind has its own prior."""
    sums, groups = pairs.sum(axis=2), design.group[:, None] == np.arange(len(design.levels))
    testable = (sums >= _LEAST_READS).all(axis=0) & (pairs.sum(axis=0) @ groups > 0).all(axis=1)
    kinds, p, change = [testable & alternative, testable & ~alternative], *np.full((2, len(testable)), np.nan)
    for rows in kinds if min(map(np.sum, kinds)) >= _FEWEST_FOR_A_PRIOR else [testable]:
        if rows.any():
            p[rows] = mixed_test(pairs[:, rows], design.null, design.full, sums[:, rows].min(axis=0))
            change[rows] = fit_glm(pairs[:, rows] + 0.125, design.full, 0.01).coefficients[:, -1] / np.log(2)
    return ({"log2fc": change} if len(design.levels) == 2 else {}) | with_q(p)


def _evidence(counts: Counts, generator: np.random.Generator) -> Iterator[tuple[str, Ints, Doubles, Flags]]:
    """Each kind's name, genes and pairs of counts, and which of its rows are alternative."""
    if bins := counts.bins:
        yield "bins", bins.gene, bins.against_rest(), counts.alternative_bins()
    if junctions := counts.junctions:
        yield "junctions", junctions.gene, junctions.against_rest(), junctions.described["skipped"] > 0
    if events := counts.events:
        # Lengths of 1 and 2 are numbers of junctions, and one fragment may then be counted at both.
        repeats = events.lengths[..., None] if (events.lengths <= 2).all() else 1
        yield "events", events.gene, events.counts / repeats, np.ones(len(events.gene), bool)
    if isoforms := counts.isoforms:
        from splicenet.rna.usage.abundances import isoform_pairs

        yield "isoforms", isoforms.gene, isoform_pairs(isoforms, generator), np.ones(len(isoforms.gene), bool)


def moderated(counts: Counts, design: Design, *, generator: np.random.Generator) -> Result:
    parts, by_kind, weights, genes = {}, [], [], len(counts.genes)
    for name, gene, pairs, alternative in _evidence(counts, generator):
        parts[name] = _pair_tests(pairs, design, alternative)
        by_kind.append(simes_by_group(parts[name]["p"], gene, genes, np.where(alternative, 1, 0.25)))
        weights.append(_WEIGHTS[name])
    which = np.tile(np.arange(genes), len(by_kind))
    return Result(with_q(simes_by_group(np.concatenate(by_kind), which, genes, np.repeat(weights, genes))), parts)
