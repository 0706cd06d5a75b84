"""Read a table of labels, as people keep it in a spreadsheet."""

import csv
import re
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from .._columns import FileProblem
from .._table import (
    NUMBER,
    WORKBOOKS,
    decode,
    find_decimal,
    find_separator,
    parse_numbers,
    read_sheets,
    split_rows,
)
from .._units import is_unit, split_unit, unit_factor
from ._roles import LIKE_WEAR, Columns, assign_roles, has_role, header_roles, plain, stated_factors

NO_VALUE = {"", "-", "–", "—", "n/a", "na", "nan", "#n/a"}
# No cutting edge survives this much flank wear.
MAX_WEAR_MM = 5.0
HEADER_SEARCH_ROWS = 50
HEADER_SEARCH_BYTES = 4096
MEASUREMENT = re.compile(r"[-+]?[\d.,]+ ?(?:[µμumc]?m|in|rpm|°|%)(?:/\w+)?")


class Labels(NamedTuple):
    """A label table by kind of column. The index names each row as its owner sees it."""

    roles: pd.DataFrame
    edges: pd.DataFrame  # the wear of each, in mm
    conditions: pd.DataFrame


class Sheet(NamedTuple):
    """Text cells under their headers, with the row of units if there is one."""

    name: str
    cells: pd.DataFrame
    units: list[str]


def read_labels(
    labels: Any, columns: Columns, wear_unit: str | None, encoding: str | None, problems: list[str]
) -> Labels:
    """Read a DataFrame, a text table or all of a workbook's label sheets."""
    if isinstance(labels, pd.DataFrame):
        if levels := [name for name in labels.index.names if name and name not in labels]:
            labels = labels.reset_index(levels)
        headers = [re.sub(r"^Unnamed: \d+$", "", _clean(name)) for name in map(str, labels)]
        rows = [list(map(_clean, row)) for row in labels.astype(object).to_numpy()]
        cells = pd.DataFrame(rows, [f"labels, row {i}" for i in range(len(rows))], headers, object)
        sheets = [Sheet("", cells[(cells != "").any(axis=1)], [""] * len(headers))]
    else:
        sheets = _read_file(labels, columns, encoding, problems)
    decimal = find_decimal(cell for sheet in sheets for cell in sheet.cells.to_numpy().flat)
    parts = [_interpret(sheet, columns, wear_unit, decimal, problems) for sheet in sheets]
    roles, edges, texts = map(pd.concat, zip(*parts, strict=True))
    conditions = {
        name: _condition(cells.fillna(""), has_role(name, "conditions", columns), decimal, problems)
        for name, cells in texts.items()
    }
    return Labels(roles, edges, pd.DataFrame(conditions, roles.index))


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
            rows = split_rows(lines, find_separator(lines)) if lines else []
    except (FileProblem, OSError, ValueError, KeyError, BadZipFile, csv.Error):
        return False  # read_signal will say what is wrong with it
    found = (header_roles(list(map(_clean, row)), columns) for row in rows)
    return any("file" in roles or "wear" in roles for roles in found)


def numbers_or_text(cells: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Return numbers if every filled cell is one, as integers if they can be; else text."""
    cells = cells.fillna("")
    numbers = parse_numbers(cells.tolist(), decimal or find_decimal(cells))
    if not np.isfinite(numbers[cells != ""]).all():
        return np.array([cell or None for cell in cells], dtype=object)
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


def _read_file(
    path: Path, columns: Columns, encoding: str | None, problems: list[str]
) -> list[Sheet]:
    try:
        if path.suffix.lower() in WORKBOOKS:
            pages = read_sheets(path)
        else:
            text = decode(path.read_bytes(), encoding)
            pages = {"": split_rows(text.splitlines(True), find_separator(text.splitlines()))}
    except (FileProblem, csv.Error) as problem:
        raise ValueError(f"{path} {problem}") from None
    found = {}
    for name, page in pages.items():
        rows = [list(map(_clean, row)) for row in page]
        roles = [header_roles(row, columns) for row in rows[:HEADER_SEARCH_ROWS]]
        if any(roles):
            start = roles.index(max(roles, key=len))
            has_target = roles[start] & {"wear", "class"} or LIKE_WEAR.search(str(rows[start]))
            found[name] = rows, start, has_target
    if not found:
        raise ValueError(
            f"{path} has no header row with a column 'file' or 'cut' and another one. Add it, or "
            "name your own column with columns={'file': ...} or columns={'cut': ...}."
        )
    # Beside sheets of readings, one without any holds notes.
    names = [name for name in found if found[name][2]] or list(found)
    sheets = []
    for name in names:
        place = f"{path.name}, sheet {name!r}" if len(pages) > 1 else path.name
        rows, start, _ = found[name]
        # In text, a value beyond the last name may have shifted there; in a workbook it is a note.
        while path.suffix.lower() not in WORKBOOKS and not rows[start][-1]:
            rows[start].pop()
        cells, units = _below_header(place, rows, start, columns, problems)
        sheets.append(Sheet(name if len(names) > 1 else "", cells, units))
    return sheets


def _below_header(
    place: str, rows: list[list[str]], start: int, columns: Columns, problems: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows below the header in row `start`, and apart from them each column's unit."""
    header = rows[start]
    full_rows = all(len(row) >= len(header) for row in rows[start:-1] if any(row))
    body = {}
    for number, row in enumerate(rows[start + 1 :], start + 2):
        name = f"{place}, row {number}"
        if any(row[len(header) :]):
            problems.append(
                f"{name} has more values than the header has names. If commas are both the "
                "separator and the decimal mark, save the table with semicolons or as .xlsx."
            )
        elif len(row) < len(header) and any(row) and full_rows:
            problems.append(f"{name} has fewer values than the header. Is the file truncated?")
        if any(row):
            body[name] = (row + [""] * len(header))[: len(header)]

    units = [""] * len(header)
    # A heading over the edges, such as "Wear (µm)", states their unit.
    for i, above in enumerate(rows[start - 1][: len(header)] if start else []):
        unit = split_unit(above, "length")[1] if LIKE_WEAR.search(above) else above
        units[i] = unit if is_unit(unit, "length") and has_role(header[i], "wear", columns) else ""
    while body and _continues_header(header, first := next(iter(body.values())), columns):
        del body[next(iter(body))]
        units = [a if b in ("", h) else b for a, b, h in zip(units, first, header, strict=True)]
    return pd.DataFrame(list(body.values()), list(body), header, dtype=object), units


def _continues_header(header: list[str], row: list[str], columns: Columns) -> bool:
    """Tell whether `row` holds units, or the names of edges below a merged header."""
    keys = [i for key in ("file", "cut") for i, h in enumerate(header) if has_role(h, key, columns)]
    key = row[keys[0]]
    names_no_cut = not key or key[0] in "(["
    return key == header[keys[0]] or (names_no_cut and not any(map(NUMBER.fullmatch, row)))


def _interpret(
    sheet: Sheet, columns: Columns, wear_unit: str | None, decimal: str | None, problems: list[str]
) -> Labels:
    """Return one sheet's labels, with the conditions still as text."""
    headers = list(sheet.cells.columns)
    found = assign_roles(headers, columns)
    cells = [sheet.cells.iloc[:, i] for i in range(len(headers))]
    conditions = sheet.cells.iloc[:, found["conditions"]]
    if not conditions.columns.is_unique:
        raise ValueError(f"The labels have a header twice: {headers}. Rename one.")
    # A column "unit" may state that of the wear in each row.
    listed = {unit for name in conditions if plain(name) == "unit" for unit in conditions[name]}

    def factor(i: int, quantity: str, given: str | None = None) -> float | None:
        try:
            factors = stated_factors(headers[i], sheet.units[i], quantity)
        except ValueError as error:
            factors = set()
            if not given:
                cure = ", or pass wear_unit=" if quantity == "length" else ""
                problems.append(f"The labels' column {headers[i]!r}: {error}. Write one{cure}.")
        if quantity == "length":
            factors |= {unit_factor(unit, quantity) for unit in listed if is_unit(unit, quantity)}
        if given and factors - {unit_factor(given, quantity)}:
            problems.append(f"The header {headers[i]!r} contradicts wear_unit={given!r}.")
        elif len(factors) > 1:
            problems.append(f"The labels' column {headers[i]!r} states two units. Keep one.")
        return unit_factor(given, quantity) if given else min(factors, default=None)

    roles = pd.DataFrame({"sheet": sheet.name}, sheet.cells.index)
    for role in ("file", "cut", "tool", "class"):
        if found[role]:
            first, *others = (cells[i] for i in found[role])
            roles[role] = first.str.cat(others, sep="/").where(first != "", "") if others else first
    for role in ("age", "start", "end"):
        for i in found[role]:
            scale = 1.0 if role == "age" else factor(i, "time") or 1.0
            cure = f" To keep the column as a condition, pass columns={{{role!r}: None}}."
            roles[role] = _numbers(cells[i], decimal, problems, cure) * scale

    factors = {i: factor(i, "length", wear_unit) for i in found["wear"]}
    shared = next(filter(None, factors.values()), 1.0)  # often only the first edge states it
    edges = pd.DataFrame(index=roles.index)
    for edge, i in enumerate(found["wear"]):
        wear = _numbers(cells[i], decimal, problems) * (factors[i] or shared)
        edges[edge] = wear.round(12)  # so that 300 µm reaches a threshold of 0.3 mm
        if (impossible := (wear < 0) | (wear > MAX_WEAR_MM)).any():
            problems.append(
                f"{roles.index[impossible.argmax()]}: a wear of {wear[impossible][0]:g} mm cannot "
                'be. If the readings are in micrometres, pass wear_unit="um".'
            )
        if headers[i + 1 : i + 2] == [""] and any(map(NUMBER.fullmatch, cells[i + 1])):
            problems.append(
                f"The labels' column after {headers[i]!r} has numbers but no header. Give it one, "
                "such as 'wear 2' for another edge."
            )
    return Labels(roles, edges, conditions)


def _condition(
    cells: pd.Series, declared: bool, decimal: str | None, problems: list[str]
) -> np.ndarray:
    """Return numbers or categories, and refuse numbers that a few cells would make categories."""
    values = numbers_or_text(cells, decimal)
    if values.dtype == object and not declared:
        filled = cells[cells != ""]
        numeric = [bool(NUMBER.fullmatch(cell) or MEASUREMENT.fullmatch(cell)) for cell in filled]
        if np.mean(numeric) > 0.5:
            cure = f" For categories, pass columns={{'conditions': [{cells.name!r}]}}."
            _numbers(cells, decimal, problems, cure)
    return values


def _numbers(
    cells: pd.Series, decimal: str | None, problems: list[str], cure: str = ""
) -> np.ndarray:
    numbers = parse_numbers(cells.tolist(), decimal)
    bad = (cells != "").to_numpy() & ~np.isfinite(numbers)
    problems += [
        f"{row}: {cells.name} is {value!r}. Write a plain number, without a unit or a thousands "
        f"separator, or leave the cell empty.{cure}"
        for row, value in cells[bad].items()
    ]
    return np.where(bad, np.nan, numbers)


def _clean(cell: Any) -> str:
    """Return a cell as stripped text, which is empty if it says nothing."""
    if pd.isna(cell):
        return ""
    # A spreadsheet holds tool 3 as 3.0.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    # Names that look alike must be equal, or one tool would count as two.
    text = normalize("NFC", text).replace("\xa0", " ").strip().strip("\0\u200b")
    return "" if text.lower() in NO_VALUE else text
