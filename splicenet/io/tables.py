"""Writing tables as TSV, CSV or Parquet, a chunk of rows at a time."""

import gzip
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import compress, islice
from typing import Any, get_args

from splicenet.io.files import PathLike, is_gzip_name, output_stream

Row = Sequence[Any]
WriteRows = Callable[[Sequence[Row]], None]
Columns = Mapping[str, type]
"""Each column's name and type: `str`, `int` or `float`. A value of None is missing."""

_HEAD = 8
_FORMULA = re.compile(r"[=@]|[-+](?![\d.,]*([eE][-+]?\d+)?%?$)")
_NEEDS_QUOTES = re.compile(r'[\t\n\r"]')


def column_types(row: type) -> dict[str, type]:
    """The columns of a `NamedTuple`."""
    return {name: (get_args(kind) or (kind,))[0] for name, kind in row.__annotations__.items()}


def cell_text(text: str, separator: str = "\t") -> str:
    """Text that a spreadsheet or TSV reader takes as one cell of text, and never as a formula."""
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if separator in text or _NEEDS_QUOTES.search(text) else text


def row_formatter(
    types: Iterable[type], *, separator: str, escape: Callable[[str], str], float_format: str
) -> Callable[[Row], str]:
    """A fast way to join rows. It keeps one template for each pattern of missing values."""
    kinds = list(types)
    forms: dict[tuple[type, ...], tuple[str, list[bool], list[int]]] = {}
    # An allele without a score has nothing after its first columns, which is quicker to see than its pattern.
    blank = (None,) * (len(kinds) - _HEAD)

    def form(row: Row) -> tuple[str, list[bool], list[int]]:
        present = [value is not None for value in row]
        cells = [(float_format if kind is float else "%s") * there for kind, there in zip(kinds, present, strict=True)]
        return separator.join(cells), present, [i for i, kind in enumerate(compress(kinds, present)) if kind is str]

    def format_row(row: Row) -> str:
        pattern = tuple(map(type, row[:_HEAD] if row[_HEAD:] == blank else row))
        template, present, texts = forms.get(pattern) or forms.setdefault(pattern, form(row))
        values = list(compress(row[: len(pattern)], present))
        for i in texts:
            if not values[i].isalnum():
                values[i] = escape(values[i])
        return template % tuple(values)

    return format_row


@contextmanager
def text_output(path: PathLike) -> Iterator[Any]:
    """A binary file, gzipped if its name says so."""
    with (
        output_stream(path) as stream,
        gzip.GzipFile("", "wb", 6, stream, mtime=0) if is_gzip_name(path) else nullcontext(stream) as file,
    ):
        yield file


@contextmanager
def _text_writer(path: PathLike, columns: Columns, float_format: str) -> Iterator[WriteRows]:

    separator = "," if str(path).lower().endswith(".csv") else "\t"
    escape = lru_cache(maxsize=4096)(partial(cell_text, separator=separator))
    format_row = row_formatter(columns.values(), separator=separator, escape=escape, float_format=float_format)
    with text_output(path) as file:

        def write(rows: Sequence[Row]) -> None:
            file.write("\n".join([*map(format_row, rows), ""]).encode("utf-8", "surrogateescape"))

        file.write((separator.join(map(escape, columns)) + "\n").encode())
        yield write


@contextmanager
def _parquet_writer(path: PathLike, columns: Columns, provenance: Mapping[str, object]) -> Iterator[WriteRows]:
    import pyarrow
    from pyarrow import parquet

    types = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64()}
    fields = [(name, types[kind]) for name, kind in columns.items()]
    schema = pyarrow.schema(fields, metadata={"splicenet": json.dumps(dict(provenance))})
    with output_stream(path) as stream, parquet.ParquetWriter(stream, schema) as writer:

        def write(rows: Sequence[Row]) -> None:
            if rows:
                writer.write_table(pyarrow.table([list(column) for column in zip(*rows, strict=True)], schema=schema))

        yield write


@contextmanager
def table_writer(
    path: PathLike, columns: Columns, *, provenance: Mapping[str, object] | None = None, float_format: str = "%.6g"
) -> Iterator[WriteRows]:
    """Yield a function that writes rows: CSV or Parquet if `path` says so, else TSV. Parquet keeps `provenance`."""
    parquet = str(path).lower().endswith(".parquet")
    with (
        _parquet_writer(path, columns, provenance or {})
        if parquet
        else _text_writer(path, columns, float_format) as write
    ):
        yield write


def write_table(path: PathLike, rows: Sequence[Mapping[str, Any]], *, columns: Sequence[str] = ()) -> None:
    """Write a small table whose rows are mappings. Absent keys and NaN are missing values."""
    names = columns or list(dict.fromkeys(name for row in rows for name in row))
    cells = [[None if (value := row.get(name)) != value else value for name in names] for row in rows]
    types: dict[str, type] = {}
    for i, name in enumerate(names):
        present = [row[i] for row in cells if row[i] is not None]
        types[name] = next((kind for kind in (str, float) if any(isinstance(value, kind) for value in present)), int)
    for row in cells:
        row[:] = [str(v) if v is not None and kind is str else v for v, kind in zip(row, types.values(), strict=True)]
    with table_writer(path, types, float_format="%.10g") as write:
        write(cells)


def write_columns(path: PathLike, columns: Mapping[str, Any]) -> None:
    """Write a large table from arrays and lists of text. NaN is a missing value."""
    cells, types = [], {}
    for name, column in columns.items():
        kind = column.dtype.kind if hasattr(column, "dtype") else "O"
        types[name] = float if kind == "f" else int if kind in "iub" else str
        if kind == "f":
            missing, column = column != column, column.astype(object)
            column[missing] = None
        cells.append(column.astype(int).tolist() if kind == "b" else list(column) if kind == "O" else column.tolist())
    with table_writer(path, types, float_format="%.7g") as write:
        rows = zip(*cells, strict=True)
        while part := list(islice(rows, 50_000)):
            write(part)
