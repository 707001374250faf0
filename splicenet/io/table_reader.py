"""Reading tables as people save them: TSV, CSV with commas or semicolons, and xlsx."""

import csv
import math
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from splicenet.core.errors import DataError
from splicenet.io.files import PathLike, existing_file, text_lines

_TITLE_ROWS = 50
_MISSING = {"", ".", "na", "n/a", "nan", "#n/a", "null", "none", "-"}
_GROUPED = re.compile(r"\d{1,3}([,.'\u2019 \xa0\u202f]\d{3})+")
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Rows = Iterator[tuple[int, list[str]]]
IsHeader = Callable[[Collection[str]], bool]


def column_key(name: str) -> str:
    """A column name without the differences of case, spacing and a leading `#`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("#").strip().lower())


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

    def texts_or_blank(self, *names: str) -> list[str]:
        return [""] * len(self.rows) if self.find(*names) is None else self.texts(*names)

    def error(self, row: int, column: str, value: str, wanted: str) -> DataError:
        return DataError(f"{self.name}, line {self.lines[row]}: {column} must be {wanted}, not {value[:40]!r}")

    def numbers(self, *names: str) -> list[float]:
        """A column of numbers, with NaN for missing ones. A decimal comma and a percent sign are understood."""
        values = []
        for row, text in enumerate(self.texts(*names)):
            if _AMBIGUOUS.fullmatch(text):
                raise self.error(row, names[0], text, "written with a decimal point and no thousands separator")
            try:
                plain = text.replace(",", ".").replace("\u2212", "-").removesuffix("%")
                values.append(math.nan if text.lower() in _MISSING else float(plain))
                if math.isinf(values[-1]):
                    raise ValueError
            except ValueError:
                raise self.error(row, names[0], text, "a number, or empty") from None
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
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise DataError(f"{path} is not a whole xlsx workbook ({error}). Save it again.") from error
    try:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            yield sheet.title, enumerate(([text(cell) for cell in row] for row in sheet.iter_rows()), 1)
    finally:
        book.close()


def _table(name: str, rows: Rows, is_header: IsHeader) -> Table | None:
    header = next((cells for _, cells in islice(rows, _TITLE_ROWS) if is_header({*map(column_key, cells)})), None)
    if header is None:
        return None
    while not header[-1].strip():
        header.pop()
    table = Table(name, [cell.strip() for cell in header], [], [])
    for number, cells in rows:
        if "".join(cells[len(header) :]).strip():
            raise DataError(f"{name}, line {number} has {len(cells)} cells and the header has {len(header)}")
        if "".join(cells).strip() and cells != header and not (cells[0].startswith("#") and not "".join(cells[1:])):
            table.rows.append(list(islice(chain(cells, [""] * len(header)), len(header))))
            table.lines.append(number)
    return table


def is_workbook(path: PathLike) -> bool:
    return str(path).lower().endswith((".xlsx", ".xlsm"))


def read_tables(path: PathLike, is_header: IsHeader, wanted: str) -> dict[str, Table]:
    """The table of a text file under the name "", or those of a workbook's sheets under theirs.

    The header is the first row whose `column_key`s satisfy `is_header`. `wanted` describes it in an error.
    """
    file = existing_file(path, "table")
    if is_workbook(file):
        found = {
            title: table for title, rows in sheets(file) if (table := _table(f"{file}, sheet {title}", rows, is_header))
        }
    else:
        delimiter = _delimiter(file, is_header)
        table = _table(str(file), _delimited(file, delimiter), is_header) if delimiter else None
        found = {"": table} if table else {}
    if not found:
        raise DataError(f"{file} has no header row with {wanted}")
    return found


def _delimiter(path: Path, is_header: IsHeader) -> str | None:
    """The delimiter that gives the widest header, if any gives one."""
    lines = list(islice(text_lines(path), _TITLE_ROWS))
    splits = ((delimiter, _cells(line, delimiter)) for delimiter in "\t,;" for line in lines)
    headers = [(delimiter, cells) for delimiter, cells in splits if is_header({*map(column_key, cells)})]
    return max(headers, key=lambda header: len(header[1]))[0] if headers else None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip(' "\n') for cell in line.split(delimiter)]


def read_table(path: PathLike, is_header: IsHeader, wanted: str) -> Table:
    """As `read_tables`, for a file that must hold one table."""
    tables = read_tables(path, is_header, wanted)
    if len(tables) > 1:
        raise DataError(
            f"{path} has several sheets with {wanted} ({', '.join(tables)}). Save the one to use by itself."
        )
    return next(iter(tables.values()))
