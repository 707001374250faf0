"""The HDF5 store: genes as packed bases along their own strand, with sparse labels."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from splicenet.core.encoding import Bases, Floats, Ints, N
from splicenet.core.errors import DataError
from splicenet.io.files import staged

FORMAT, VERSION = "splicenet-store", 1

_UNPACK = np.stack(np.unravel_index(np.arange(125), (5, 5, 5)), axis=1).astype(np.uint8)
"""Three bases of five kinds fit in a byte."""


@dataclass(frozen=True)
class Gene:
    """Positions count from the gene's first base, along its strand."""

    name: str
    contig: str
    bases: Bases
    positions: Ints
    kinds: Ints
    """`ACCEPTOR` or `DONOR` at each position."""
    usage: Floats
    """(sites, heads) from 0 to 1, and NaN where unknown. Every other position is 0."""
    covered: NDArray[np.bool_]
    """(heads,): whether the gene has labels at all."""
    exons: Ints = field(default_factory=lambda: np.zeros((0, 2), dtype=np.int64))
    """(exons, 2): coding spans if it has any, by which paralogues are found."""

    def dense(self) -> Floats:
        """The labels as (heads, 2, length)."""
        labels = np.zeros((len(self.covered), 2, len(self.bases)), dtype=np.float32)
        labels[:, self.kinds, self.positions] = self.usage.T
        return labels


def write_store(path: Path, genes: Iterable[Gene], about: Mapping[str, Any]) -> None:
    """`genes` must not be empty. `about` records the sources. Its `conditions` name the heads."""
    columns: dict[str, list[Any]] = {key: [] for key in ("name", "contig", "offset", "length", "covered")}
    sparse: dict[str, list[Any]] = {key: [] for key in ("positions", "kinds", "usage", "exons")}
    with staged(path) as draft, h5py.File(draft, "w", locking=False) as file:
        packed = file.create_dataset("bases", (0,), np.uint8, maxshape=(None,), chunks=(1 << 14,))
        for gene in genes:
            offset = 3 * len(packed)
            padded = np.pad(gene.bases, (0, -len(gene.bases) % 3), constant_values=N)
            packed.resize((len(packed) + len(padded) // 3,))
            packed[offset // 3 :] = 25 * padded[0::3] + 5 * padded[1::3] + padded[2::3]
            order = np.argsort(gene.positions, kind="stable")
            for lists, values in (
                (columns, (gene.name, gene.contig, offset, len(gene.bases), gene.covered)),
                (
                    sparse,
                    (
                        offset + gene.positions[order],
                        gene.kinds[order].astype(np.uint8),
                        gene.usage[order],
                        offset + gene.exons,
                    ),
                ),
            ):
                for items, value in zip(lists.values(), values, strict=True):
                    items.append(value)
        for key, items in columns.items():
            data = np.char.encode(items) if isinstance(items[0], str) else np.array(items)
            file.create_dataset(f"genes/{key}", data=data, compression="gzip", shuffle=True)
        for key, items in sparse.items():
            data = np.concatenate(items)
            file.create_dataset(
                f"labels/{key}", data=data, **({"compression": "gzip", "shuffle": True} if data.size else {})
            )
        file.attrs.update(format=FORMAT, version=VERSION, about=json.dumps(dict(about)))


class Store:
    """A store open for reading. Labels are in memory, and bases are read as they are needed.

    Each process opens the file for itself, so a store may be forked or pickled.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open: tuple[int, Any] | None = None
        try:
            with h5py.File(path, "r", locking=False) as file:
                if (file.attrs["format"], file.attrs["version"]) != (FORMAT, VERSION):
                    raise DataError(
                        f"{path} is a store of version {file.attrs['version']}, "
                        f"and this release reads version {VERSION}. Upgrade SpliceNet."
                    )
                self.about: dict[str, Any] = json.loads(file.attrs["about"])
                self.names, self.contigs = (np.char.decode(file[f"genes/{key}"][()]) for key in ("name", "contig"))
                self.offsets, self.lengths, self.covered = (
                    file[f"genes/{key}"][()] for key in ("offset", "length", "covered")
                )
                self.positions, self.kinds, self.usage, self.exons = (
                    file[f"labels/{key}"][()] for key in ("positions", "kinds", "usage", "exons")
                )
        except (OSError, KeyError) as error:
            raise DataError(
                f"{path} is not a whole SpliceNet store ({error}). Delete it, or choose another data.store."
            ) from error
        self.conditions: tuple[str, ...] = tuple(self.about["conditions"])

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": None}

    def read(self, start: int, end: int) -> Bases:
        """Bases `start:end` of the whole store."""
        if self._open is None or self._open[0] != os.getpid():
            self._open = os.getpid(), h5py.File(self.path, "r", locking=False)["bases"]
        triples: Bases = np.take(_UNPACK, self._open[1][start // 3 : -(-end // 3)], axis=0)
        return triples.ravel()[start % 3 : start % 3 + end - start]

    def gene(self, index: int) -> Gene:
        start, end = self.offsets[index], self.offsets[index] + self.lengths[index]
        sites = slice(*np.searchsorted(self.positions, [start, end]))
        exons = slice(*np.searchsorted(self.exons[:, 0], [start, end]))
        labels = (
            self.positions[sites] - start,
            self.kinds[sites].astype(np.int64),
            self.usage[sites],
            self.covered[index],
        )
        return Gene(
            str(self.names[index]), str(self.contigs[index]), self.read(start, end), *labels, self.exons[exons] - start
        )
