"""Turn text files and workbooks into cells, and cells into numbers.

A `FileProblem` from here says what is wrong; the caller puts the file's name before it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl
from charset_normalizer import from_bytes
from scipy.constants import hour, minute

from ._columns import FileProblem

WORKBOOKS = (".xlsx", ".xlsm")
# A table has too few words to choose among all code pages. These keep every letter apart, and
# agree on µ and °.
ENCODINGS = ["ascii", "utf_8", "cp1252", "cp1251"]
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# Thousands separators count too: such a cell must be refused later, not skipped as text.
NUMBER = re.compile(
    r"""
    (?: [-+−] [ ]* )?
    (?: (?: \d+ [.,]? \d* | [.,] \d+ ) (?: e [-+]? \d+ )?   # 1.5 or 1,5e3
      | \d{1,3} (?: [.,\s'] \d{3} )+ (?: [.,] \d+ )?        # 1.200,5
      | nan | inf
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The mark of 1,250 or 1.200 may be for decimals or for thousands.
EITHER_MARK = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"
# Thousands, grouped by blanks, apostrophes or the mark that takes the place of %s.
GROUPED = r"^[-+]?\d{1,3}(?:[%s\s']\d{3})+(?:[.,]\d*)?$"
# A line of numbers with blanks between them, perhaps after a date and a time.
SPACED = re.compile(r"(?:[-\d/.T ]+:[\d:]+)?[-+\d.,eE]*[\d.] +[-+\d.][-+\d.,eE ]*")
STAMP = r"""(?x)
      (\d+) : (\d\d?) : (\d\d?) (?: [.,:] (\d+) )?   # 10:00:05 or 10:00:05.5
    | (?: ^|\s ) (\d+) : (\d\d) [.,] (\d+)          # 00:05.5, without the hours
"""

Row = list[str]


def decode(data: bytes, encoding: str | None = None) -> str:
    """Return bytes as text, without a byte order mark and with plain line ends."""
    # Every line end of UTF-16 has a zero byte. Without one, symbols could pass for Chinese.
    candidates = ENCODINGS + WIDE_ENCODINGS if b"\0" in data else ENCODINGS
    try:
        if encoding:
            text = data.decode(encoding)
        else:
            found = from_bytes(
                data, cp_isolation=candidates, threshold=1, preemptive_behaviour=False
            )
            if not found:
                raise UnicodeError("it is binary, or in a rare encoding")
            text = str(found.best())
    except (UnicodeError, LookupError) as error:
        raise FileProblem(
            f"cannot be read as text ({error}). Name its encoding, such as encoding='cp932'."
        ) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def find_separator(lines: Sequence[str]) -> str:
    """Return the separator of most of `lines`. A space stands for any run of blanks."""

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in split_rows(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    lines = [line for line in lines if line.strip()]
    for separator in "\t;|":
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    # Blanks between numbers separate them, and any commas are then decimal marks.
    if 2 * sum(bool(SPACED.fullmatch(line.strip())) for line in lines) >= len(lines) > 0:
        return " "
    if all("," in line for line in lines):
        return ","
    best = max(",\t;|", key=agreement)
    return " " if 2 * agreement(best) < min(len(lines), agreement(" ")) else best


def split_rows(lines: Iterable[str], separator: str) -> list[Row]:
    """Return the stripped cells of each row. Lines that keep their ends may share a quoted cell."""
    if separator == " ":
        cell = r'"[^"]*"|\S+(?: [(\[]\S+[)\]])?'  # a unit in brackets stays with its name
        return [[one.strip('"') for one in re.findall(cell, line)] for line in lines]
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[one.strip() for one in row] for row in rows]


def trimmed(row: Row) -> Row:
    """Take the empty cells off a row's end, and return it."""
    while row and not row[-1]:
        row.pop()
    return row


def find_decimal(cells: Iterable[str | None]) -> str | None:
    """Return the decimal mark that most numbers show, or None: 1,250 and 1.200 show nothing."""
    marks = Counter(
        max(".,", key=cell.rfind)
        for cell in cells
        if cell
        and ("." in cell or "," in cell)
        and NUMBER.fullmatch(cell)
        and not re.match(EITHER_MARK, cell)
    )
    return max(marks, key=marks.__getitem__, default=None)


def parse_numbers(
    cells: Sequence[str | None] | pl.Series, decimal: str | None = None, *, stated: bool = False
) -> np.ndarray:
    """Return text cells as floats, with NaN for each that is empty, no number, or ambiguous.

    `decimal` is what `find_decimal` found in the whole table. 1,250 is a number only if that is a
    comma, and 1.200 only if it is not. Where the user `stated` it, the other mark groups thousands.
    """
    column = pl.Series("text", cells, pl.String)
    other = "." if decimal == "," else ","
    if decimal != "," or not column.str.contains(".", literal=True).any():
        plain = column.str.replace(",", ".", literal=True) if decimal == "," else column
        if not (values := plain.cast(pl.Float64, strict=False)).has_nulls():
            return values.to_numpy(writable=True)  # the usual case, many times faster
    text = pl.col("text").str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace(r"^([-+]) +", "${1}")
    if stated:
        ungrouped = text.str.replace_all(rf"[{other}\s']", "")
        text = pl.when(text.str.contains(GROUPED % other)).then(ungrouped).otherwise(text)
    doubtful = text.str.contains(other, literal=True) & text.str.contains(EITHER_MARK)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    values = column.to_frame().select(pl.when(~doubtful).then(numbers)).to_series()
    return values.to_numpy(writable=True)


def parse_stamps(stamps: pl.Series) -> np.ndarray:
    """Return the time of day in seconds, so that the order of day and month does not matter."""
    parts = stamps.str.extract_groups(STAMP).struct.unnest()
    hours = pl.col("1").cast(float).fill_null(0)
    minutes = pl.coalesce("2", "5").cast(float)
    seconds = pl.concat_str(pl.coalesce("3", "6"), pl.coalesce("4", "7", 0), separator=".")
    total = hour * hours + minute * minutes + seconds.cast(float)
    values = parts.select(total).to_series().to_numpy(writable=True)
    # The count starts again after an hour if there are no hours, and else may do so at noon.
    period = hour if parts[0, 0] is None else 12 * hour
    known = np.isfinite(values)
    values[known] = np.unwrap(values[known], period=period)
    return values


def read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    """Return the rows of each visible sheet, from cell A1. An empty cell is None."""
    import openpyxl  # slow to import

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (BadZipFile, KeyError) as error:
        raise FileProblem("is truncated, damaged or no workbook. Save it as .xlsx.") from error
    sheets = {}
    blanks = []
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        cells = list(sheet.iter_rows())
        # A formula that gave empty text is typed as text, so only untyped blanks are suspect.
        blanks += [c for row in cells for c in row if c.value is None and c.data_type == "n"]
        rows = sheets[sheet.title] = [[cell.value for cell in row] for row in cells]
        for merged in sheet.merged_cells.ranges:
            for row, column in merged.cells:
                rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    formulas = openpyxl.load_workbook(path) if blanks else {}
    for cell in blanks:
        if formulas[cell.parent.title][cell.coordinate].data_type == "f":
            raise FileProblem(
                f"has a formula without a stored value in sheet {cell.parent.title!r}, cell "
                f"{cell.coordinate}. Open the workbook in a spreadsheet program and save it."
            )
    return sheets
