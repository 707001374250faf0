"""Reading tables as people save them: TSV, CSV with commas or semicolons, and xlsx."""

import csv
import math
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from splicenet.core.errors import DataError
from splicenet.io.files import PathLike, existing_file, text_lines

_TOTALS = {"total", "totals", "grand total"}
"""A row that begins so is a spreadsheet's sum of the others."""

_TITLE_ROWS = 50
_LARGEST_WORKBOOK = 1 << 30
_MISSING = {"", ".", "na", "n/a", "nan", "#n/a", "null", "none", "-"}
_GROUPED = re.compile(r"\d{1,3}([,.'\u2019 \xa0\u202f]\d{3})+")
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Rows = Iterator[tuple[int, list[str]]]
IsHeader = Callable[[Collection[str]], bool]


def column_key(name: str) -> str:
    """A column name without the differences of case, spacing and a leading `#`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("#").strip().lower())


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


@dataclass(frozen=True)
class Table:
    """A header and rows of text. Blank rows are left out, and `lines` has each row's number in the file."""

    name: str
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]

    def find(self, *names: str) -> int | None:
        """The index of the first of these columns that the table has."""
        keys = [column_key(column) for column in self.columns]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                raise DataError(f"{self.name} has more than one column named {key!r}. Rename or remove one.")
            if key in keys:
                return keys.index(key)
        return None

    def texts(self, *names: str) -> list[str]:
        if (index := self.find(*names)) is None:
            raise DataError(f"{self.name} has no column {names[0]!r}. It has {', '.join(self.columns)}.")
        return [row[index].strip() for row in self.rows]

    def name_column(self, *names: str) -> int:
        """The first of these columns that the table has, or else its first that is not blank."""
        if (index := self.find(*names)) is not None:
            return index
        return next((i for i, name in enumerate(self.columns) if name or any(row[i].strip() for row in self.rows)), 0)

    def row_names(self, *names: str) -> list[str]:
        """The texts of `name_column`, none of which may be empty."""
        index = self.name_column(*names)
        if "" in (texts := [row[index].strip() for row in self.rows]):
            raise self.error(texts.index(""), self.columns[index] or "the first column", "", "a name")
        return texts

    def texts_or_blank(self, *names: str) -> list[str]:
        return [""] * len(self.rows) if self.find(*names) is None else self.texts(*names)

    def error(self, row: int, column: str, value: str, wanted: str) -> DataError:
        return DataError(f"{self.name}, line {self.lines[row]}: {column} must be {wanted}, not {value[:40]!r}")

    def number(self, row: int, column: str, text: str) -> float:
        """NaN if it is missing. A decimal comma and a percent sign are understood."""
        if _AMBIGUOUS.fullmatch(text):
            raise self.error(row, column, text, "written with a decimal point and no thousands separator")
        with suppress(ValueError):
            plain = text.replace(",", ".").replace("\u2212", "-").removesuffix("%")
            if not math.isinf(value := math.nan if is_missing(text) else float(plain)):
                return value
        raise self.error(row, column, text, "a number, or empty")

    def numbers(self, *names: str) -> list[float]:
        return [self.number(row, names[0], text) for row, text in enumerate(self.texts(*names))]

    def positive_numbers(self, *names: str) -> list[float]:
        values = self.numbers(*names)
        for row, value in enumerate(values):
            if not value > 0:
                raise self.error(row, names[0], self.texts(*names)[row], "above 0")
        return values

    def whole_number(self, row: int, column: str, text: str) -> int:
        """A count or position, which may have thousands separators."""
        digits = text
        if not text.isdecimal():
            digits = re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else re.sub(r"[.,]00?$", "", text)
        if not digits.isdecimal() or len(digits) > 18:
            raise self.error(row, column, text, "a whole number with all its digits")
        return int(digits)

    def whole_numbers(self, *names: str) -> list[int]:
        return [self.whole_number(row, names[0], text) for row, text in enumerate(self.texts(*names))]


def _delimited(path: Path, delimiter: str) -> Rows:
    reader = csv.reader(text_lines(path), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(
            f"{path}, line {reader.line_num}: {error}. Check its quotation marks, or save it again."
        ) from error


def sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    """Each sheet of a workbook, with the values that its formulas had when it was saved."""
    import openpyxl

    def text(cell: openpyxl.cell.Cell) -> str:
        if isinstance(cell.value, int | float) and "%" in cell.number_format:
            return f"{100 * cell.value:.12g}%"
        return "" if cell.value is None else str(cell.value)

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_WORKBOOK:
                raise DataError(f"{path} unpacks to over the limit of {_LARGEST_WORKBOOK:,} bytes. Save it as TSV.")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise DataError(f"{path} is not a whole xlsx workbook ({error}). Save it again.") from error
    try:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            yield sheet.title, enumerate(([text(cell) for cell in row] for row in sheet.iter_rows()), 1)
    finally:
        book.close()


def _batches(name: str, rows: Rows, is_header: IsHeader, *, size: float, short_header: bool) -> Iterator[Table]:
    """Nothing if there is no header. Otherwise at least one table, each of about `size` cells."""
    header = next((cells for _, cells in islice(rows, _TITLE_ROWS) if is_header({*map(column_key, cells)})), None)
    if header is None:
        return
    while not header[-1].strip():
        header.pop()
    table = Table(name, [cell.strip() for cell in header], [], [])
    for number, cells in rows:
        if not any(map(str.strip, cells)) or cells == header or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if next(filter(None, cells)).strip().lower() in _TOTALS and table.rows:
            continue
        if short_header and len(cells) == len(header) + 1 and cells[-1].strip():
            table.columns.insert(0, "")
        short_header, width = False, len(table.columns)
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise DataError(f"{name}, line {number} has {len(cells)} cells and the header has {width}")
            cells = cells[:width] + [""] * (width - len(cells))
        if len(table.rows) * width >= size:
            yield table
            table = Table(name, table.columns, [], [])
        table.rows.append(cells)
        table.lines.append(number)
    yield table


def is_workbook(path: PathLike) -> bool:
    return str(path).lower().endswith((".xlsx", ".xlsm"))


def _delimiter(path: Path, is_header: IsHeader) -> str | None:
    """The delimiter that gives the widest header, if any gives one."""
    lines = list(islice(text_lines(path), _TITLE_ROWS))

    def width(delimiter: str) -> int:
        splits = ([cell.strip(' "\n') for cell in line.split(delimiter)] for line in lines)
        return next((len(cells) for cells in splits if is_header({*map(column_key, cells)})), 0)

    widths = {delimiter: width(delimiter) for delimiter in "\t,;"}
    return max(widths, key=widths.__getitem__) if any(widths.values()) else None


def _each_table(
    path: PathLike, is_header: IsHeader, wanted: str, *, size: float = math.inf, short_header: bool = False
) -> Iterator[tuple[str, Table]]:
    file, table = existing_file(path, "table"), None
    sources: Iterable[tuple[str, Rows]] = []
    if is_workbook(file):
        sources = sheets(file)
    elif delimiter := _delimiter(file, is_header):
        sources = [("", _delimited(file, delimiter))]
    for title, rows in sources:
        name = f"{file}, sheet {title}" if title else str(file)
        for table in _batches(name, rows, is_header, size=size, short_header=short_header):
            yield title, table
    if table is None:
        raise DataError(f"{file} has no header row with {wanted}")


def read_tables(path: PathLike, is_header: IsHeader, wanted: str) -> dict[str, Table]:
    """The table of a text file under the name "", or those of a workbook's sheets under theirs.

    The header is the first row whose `column_key`s satisfy `is_header`. `wanted` describes it in an error.
    """
    return dict(_each_table(path, is_header, wanted))


def table_batches(
    path: PathLike, is_header: IsHeader, wanted: str, *, size: float = 500_000, short_header: bool = False
) -> Iterator[Table]:
    """A file's one table, in parts of about `size` cells.

    With `short_header` the header may lack its first cell, as R's `write.table` leaves it.
    """
    first = None
    for title, table in _each_table(path, is_header, wanted, size=size, short_header=short_header):
        if title != (first := first or title):
            raise DataError(
                f"{path} has several sheets with {wanted} ({first}, {title}). Save the one to use by itself."
            )
        yield table


def read_table(path: PathLike, is_header: IsHeader, wanted: str, *, short_header: bool = False) -> Table:
    [table] = table_batches(path, is_header, wanted, size=math.inf, short_header=short_header)
    return table
