"""Find the header, the units and the rows of labels in a file, as people keep them."""

import csv
import re
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize
from zipfile import BadZipFile

import pandas as pd

from .._columns import FileProblem
from .._table import NUMBER, WORKBOOKS, decode, find_separator, read_sheets, split_rows
from .._units import is_unit, split_unit
from ._headers import LIKE_WEAR, Columns, has_role, header_roles

NO_VALUE = {"", "-", "–", "—", "n/a", "na", "nan", "#n/a"}
HEADER_SEARCH_ROWS = 50
HEADER_SEARCH_BYTES = 4096


class Sheet(NamedTuple):
    """Text cells under their headers. The index names each row as its owner sees it."""

    name: str  # empty unless there are several
    cells: pd.DataFrame
    units: list[str]  # what stands below or above each header


def read_label_sheets(
    labels: pd.DataFrame | Path, columns: Columns, encoding: str | None, problems: list[str]
) -> list[Sheet]:
    """Read a DataFrame, a text table or all of a workbook's label sheets."""
    if isinstance(labels, pd.DataFrame):
        return [_sheet_of_frame(labels)]
    is_text = labels.suffix.lower() not in WORKBOOKS
    try:
        pages = {"": _text_rows(labels, encoding)} if is_text else read_sheets(labels)
    except (FileProblem, csv.Error) as problem:
        raise ValueError(f"{labels} {problem}") from None

    with_header = {}
    with_target = {}
    for name, page in pages.items():
        rows = [list(map(_clean, row)) for row in page]
        roles = [header_roles(row, columns) for row in rows[:HEADER_SEARCH_ROWS]]
        if any(roles):
            start = roles.index(max(roles, key=len))
            with_header[name] = rows, start
            if roles[start] & {"wear", "class"} or LIKE_WEAR.search(str(rows[start])):
                with_target[name] = rows, start
    # Beside sheets of readings, one without any holds notes.
    found = with_target or with_header
    if not found:
        raise ValueError(
            f"{labels} has no header row with a column 'file' or 'cut' and another one. Add it, or "
            "name your own column with columns={'file': ...} or columns={'cut': ...}."
        )

    sheets = []
    for name, (rows, start) in found.items():
        # In text, a value beyond the last name may have shifted there; in a workbook it is a note.
        while is_text and not rows[start][-1]:
            rows[start].pop()
        place = f"{labels.name}, sheet {name!r}" if len(pages) > 1 else labels.name
        cells = _cells_below(rows, start, place, problems)
        units = _units_above(rows, start, columns)
        while len(cells) and _continues_header(cells.iloc[0], columns):
            below = zip(rows[start], cells.iloc[0], units, strict=True)
            units = [unit if cell in ("", header) else cell for header, cell, unit in below]
            cells = cells.iloc[1:]
        sheets.append(Sheet(name if len(found) > 1 else "", cells, units))
    return sheets


def is_label_table(path: Path, columns: Columns) -> bool:
    """Tell a table of labels from a recording beside it, by its first rows."""
    rows: list[Any] = []
    try:
        if path.suffix.lower() in WORKBOOKS:
            sheets = pd.read_excel(path, sheet_name=None, header=None, nrows=HEADER_SEARCH_ROWS)
            rows = [row for sheet in sheets.values() for row in sheet.to_numpy()]
        elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
            with path.open("rb") as file:
                head = decode(file.read(HEADER_SEARCH_BYTES))
            lines = re.findall(r"(?m)^[-+\d.,;eE\t ]*+.+", head)  # not those of numbers alone
            rows = split_rows(lines, find_separator(lines))
    except (OSError, ValueError, KeyError, TypeError, BadZipFile, csv.Error):
        return False  # read_signal will say what is wrong with it
    return any(header_roles(list(map(_clean, row)), columns) & {"file", "wear"} for row in rows)


def _sheet_of_frame(frame: pd.DataFrame) -> Sheet:
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    headers = [re.sub(r"^Unnamed: \d+$", "", _clean(str(name))) for name in frame]
    rows = [list(map(_clean, row)) for row in frame.to_numpy(object)]
    named = {f"labels, row {number}": row for number, row in enumerate(rows) if any(row)}
    return Sheet("", _as_cells(named, headers), units=[""] * len(headers))


def _text_rows(path: Path, encoding: str | None) -> list[list[str]]:
    text = decode(path.read_bytes(), encoding)
    return split_rows(text.splitlines(keepends=True), find_separator(text.splitlines()))


def _cells_below(
    rows: list[list[str]], start: int, place: str, problems: list[str]
) -> pd.DataFrame:
    """Return the filled rows below the header, which is row `start`."""
    width = len(rows[start])
    # Where other rows leave out their last cells too, a short last row is no sign of truncation.
    others_are_full = all(len(row) >= width for row in rows[start:-1] if any(row))
    named = {}
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if not any(row):
            continue
        name = f"{place}, row {number}"
        named[name] = (row + [""] * width)[:width]
        if any(row[width:]):
            problems.append(
                f"{name} has more values than the header has names. If commas are both the "
                "separator and the decimal mark, save the table with semicolons or as .xlsx."
            )
        elif len(row) < width and others_are_full:
            problems.append(f"{name} has fewer values than the header. Is the file truncated?")
    return _as_cells(named, rows[start])


def _as_cells(rows: dict[str, list[str]], headers: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows.values(), index=list(rows), columns=headers, dtype=object)


def _units_above(rows: list[list[str]], start: int, columns: Columns) -> list[str]:
    """Return the unit of each edge that a heading such as "Wear (µm)" stands over."""
    units = [""] * len(rows[start])
    headings = rows[start - 1] if start else []
    for i, (header, heading) in enumerate(zip(rows[start], headings, strict=False)):
        unit = split_unit(heading, "length")[1] if LIKE_WEAR.search(heading) else heading
        if is_unit(unit, "length") and has_role(header, "wear", columns):
            units[i] = unit
    return units


def _continues_header(row: pd.Series, columns: Columns) -> bool:
    """Tell whether `row` holds units, or the names of edges below a merged header."""
    header, key = next(
        (header, cell)
        for role in ("file", "cut")
        for header, cell in row.items()
        if has_role(header, role, columns)
    )
    names_no_cut = not key or key.startswith(("(", "["))
    return key == header or (names_no_cut and not any(map(NUMBER.fullmatch, row)))


def _clean(cell: Any) -> str:
    """Return a cell as stripped text, which is empty if it says nothing."""
    if pd.isna(cell):
        return ""
    # A spreadsheet holds tool 3 as 3.0.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    # Names that look alike must be equal, or one tool would count as two.
    text = normalize("NFC", text).replace("\xa0", " ").strip().strip("\0\u200b")
    return "" if text.lower() in NO_VALUE else text
