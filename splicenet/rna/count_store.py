"""`Counts` in HDF5, as `rna count` leaves them for `rna splicing`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splicenet.core.encoding import Doubles
from splicenet.core.errors import DataError
from splicenet.io.files import PathLike, output_path
from splicenet.rna.classes import Classes
from splicenet.rna.counts import Counts, Events, Features, Isoforms

STORE, FORMAT, VERSION = "counts.h5", "splicenet-counts", 1


def write_store(path: PathLike, counts: Counts) -> None:
    import h5py

    def put(name: str, values: Any) -> None:
        if isinstance(values, dict):
            for key, value in values.items():
                put(f"{name}/{key}", value)
        elif values.dtype == object:
            file.create_dataset(name, data=values, dtype=h5py.string_dtype())
        else:
            file.create_dataset(name, data=values, **({"compression": "lzf", "shuffle": True} if values.size else {}))

    assert counts.isoforms
    with output_path(path) as draft, h5py.File(draft, "w", track_order=True) as file:
        file.attrs.update(format=FORMAT, version=VERSION)
        for name in ("genes", "samples"):
            put(name, np.array(getattr(counts, name), object))
        for name in ("bins", "events", "junctions"):
            file.create_group(f"{name}/described", track_order=True)
            put(name, getattr(counts, name)._asdict())
        put("isoforms", {name: own for name, own in counts.isoforms._asdict().items() if name != "samples"})
        for i, sample in enumerate(counts.isoforms.samples):
            classes, effective = sample()
            put(f"classes/{i}", classes._asdict() | {"effective_lengths": effective})


def _from_store(path: Path, take: Callable[[Callable[[str], Any]], Any]) -> Any:
    """Call `take` with a function that gives an array, or a group as a dict."""
    import h5py

    def get(node: Any) -> Any:
        if isinstance(node, h5py.Group):
            return {name: get(node[name]) for name in node}
        return node.asstr()[:] if node.dtype == object else node[:]

    try:
        with h5py.File(path) as file:
            if file.attrs["format"] != FORMAT or file.attrs["version"] > VERSION:
                raise DataError(f"{path} is from a later SpliceNet. Upgrade, or run `rna count` again.")
            return take(lambda name: get(file[name]))
    except (OSError, KeyError) as error:
        raise DataError(f"{path} is damaged ({error}). Run `rna count` again.") from error


def read_store(path: Path) -> Counts:
    def sample(number: int, get: Callable[[str], Any]) -> tuple[Classes, Doubles]:
        effective = (arrays := get(f"classes/{number}")).pop("effective_lengths")
        return Classes(**arrays), effective

    def whole(get: Callable[[str], Any]) -> Counts:
        samples = list(get("samples"))
        loaders: Any = [partial(_from_store, path, partial(sample, i)) for i in range(len(samples))]
        parts = Features(**get("bins")), Events(**get("events")), Features(**get("junctions"))
        return Counts(
            str(path.parent), list(get("genes")), samples, *parts, Isoforms(**get("isoforms"), samples=loaders)
        )

    counts: Counts = _from_store(path, whole)
    return counts
