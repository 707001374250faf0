"""The methods by name."""

from importlib import import_module
from inspect import signature

import numpy as np

from splicenet.rna.counts import Counts
from splicenet.rna.design import Design
from splicenet.rna.usage.result import Result

HOMES = {
    "moderated": "moderated",
    "dexseq": "dexseq",
    "dsgseq": "proportions",
    "seqgsea": "proportions",
    "compass": "compass",
    "mats": "mats",
    "rdiff": "rdiff",
    "cuffdiff": "isoforms",
    "diffsplice": "isoforms",
}
"""Each is imported when it is used, since some are slow to import."""


def run_method(name: str, counts: Counts, design: Design, *, permutations: int, seed: int) -> Result:
    method = getattr(import_module(f"splicenet.rna.usage.{HOMES[name]}"), name)
    options = {"permutations": permutations, "generator": np.random.default_rng(seed)}
    result: Result = method(counts, design, **{k: v for k, v in options.items() if k in signature(method).parameters})
    return result
