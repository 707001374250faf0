"""Labels from a teacher, on the training genes and on mutated copies of them. They are cached as stores."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import tee
from types import SimpleNamespace

import numpy as np

from splicenet.core.encoding import Floats, Ints
from splicenet.engine.predictor import Predictor
from splicenet.io.files import cache_entry, fingerprint
from splicenet.scoring.sites import score_sequences
from splicenet.training.mutations import mutated_copy
from splicenet.training.store import VERSION, Gene, Store, write_store
from splicenet.weights.model import Model

log = logging.getLogger(__name__)

_FLOOR = 0.002
"""Smaller labels are stored as 0."""


def relabelled(gene: Gene, labels: Floats) -> Gene:
    """The gene with these dense labels, (heads, 2, length)."""
    kinds, positions = np.nonzero(~(labels < _FLOOR).all(axis=0))
    return replace(gene, positions=positions, kinds=kinds, usage=labels[:, kinds, positions].T.astype(np.float32))


def carry_change(label: Floats, before: Floats, after: Floats) -> Floats:
    """A label after a mutation that moves the teacher from `before` to `after`.

    The label goes the same share of the way to 0, or to 1, as the teacher does. Copies then agree
    with the genes that they come from, and a site that is destroyed or made counts in full.
    """
    down = label * after / np.maximum(before, 1e-6)
    up = label + (1 - label) * (after - before) / np.maximum(1 - before, 1e-6)
    carried: Floats = np.where(after < before, down, up)
    return carried


def _cached(key: object, conditions: Sequence[str], what: str, genes: Callable[[], Iterator[Gene]]) -> Store:
    name = fingerprint(settings=(key, VERSION))
    path = cache_entry("stores", name).with_suffix(".h5")
    if not path.exists():
        log.info("Labelling %s, once, in %s", what, path)
        write_store(path, genes(), {"fingerprint": name, "conditions": list(conditions)})
    return Store(path)


def distil(
    store: Store,
    genes: Ints,
    teacher: Sequence[Model],
    settings: SimpleNamespace,
    predictor: Callable[[Sequence[Model]], Predictor],
) -> tuple[Store, Store | None]:
    """The training genes with the teacher's share mixed into their labels, and their mutated copies if any."""
    key = (store.about["fingerprint"], genes.tolist(), [(model.digest, model.condition) for model in teacher])

    def teacher_genes() -> Iterator[Gene]:
        with predictor(teacher) as scorer:
            originals, again = tee(map(store.gene, genes))
            for gene, scores in zip(originals, score_sequences(scorer, (gene.bases for gene in again)), strict=True):
                yield replace(relabelled(gene, scores[None]), covered=np.ones(1, dtype=bool))

    taught = _cached(key, (), "the training genes with the teacher", teacher_genes)

    def mixed_genes() -> Iterator[Gene]:
        for i, gene in enumerate(map(store.gene, genes)):
            yield relabelled(gene, (1 - settings.weight) * gene.dense() + settings.weight * taught.gene(i).dense())

    mixed = _cached((key, settings.weight), store.conditions, "the training genes with both", mixed_genes)
    if not settings.copies:
        return mixed, None

    def copies(number: int) -> Iterator[tuple[Gene, Floats, Floats]]:
        for i in range(len(genes)):
            gene, before = mixed.gene(i), taught.gene(i).dense()[0]
            labels = gene.dense()
            salience = np.maximum(np.nan_to_num(labels).max(axis=0), before)
            bases, origins = mutated_copy(gene.bases, salience, np.random.default_rng([number, i]))
            labels, before = (values[..., origins] * (origins >= 0) for values in (labels, before))
            yield replace(gene, bases=bases, exons=gene.exons[:0]), labels, before

    def copy_genes() -> Iterator[Gene]:
        for number in range(settings.copies):
            # One network of the ensemble labels each copy: more copies teach more than smoother labels.
            with predictor(
                [replace(model, members=[model.members[number % len(model.members)]]) for model in teacher]
            ) as scorer:
                made, again = tee(copies(number))
                for (gene, labels, before), after in zip(
                    made, score_sequences(scorer, (copy[0].bases for copy in again)), strict=True
                ):
                    yield relabelled(gene, carry_change(labels, before, after))

    return mixed, _cached(
        (key, settings.weight, settings.copies), store.conditions, f"{settings.copies} mutated copies", copy_genes
    )
