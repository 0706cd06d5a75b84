"""Turn a label table's text into numbers, in millimetres and seconds."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._table import NUMBER, find_decimal, parse_numbers
from .._units import is_unit, unit_factor
from ._headers import Columns, assign_roles, has_role, plain, stated_units
from ._sheets import Sheet

# No cutting edge survives this much flank wear.
MAX_WEAR_MM = 5.0
MEASUREMENT = re.compile(r"[-+]?[\d.,]+ ?(?:[µμumc]?m|in|rpm|°|%)(?:/\w+)?")


class LabelTable(NamedTuple):
    """A label table by kind of column. The index names each row as its owner sees it."""

    roles: pd.DataFrame  # ``sheet``, and each role that has a column, wear aside
    edges: pd.DataFrame  # the wear of each, in mm
    conditions: pd.DataFrame


def interpret_sheets(
    sheets: list[Sheet], columns: Columns, wear_unit: str | None, problems: list[str]
) -> LabelTable:
    """Join the sheets into one table. Each may have its own headers and units."""
    decimal = find_decimal(cell for sheet in sheets for cell in sheet.cells.to_numpy().flat)
    parts = [_interpret(sheet, columns, wear_unit, decimal, problems) for sheet in sheets]
    roles, edges, texts = map(pd.concat, zip(*parts, strict=True))
    conditions = {}
    for name, cells in texts.fillna("").items():
        conditions[name] = numbers_or_text(cells, decimal)
        is_text = conditions[name].dtype == object
        # A few stray cells must not turn numbers into categories.
        if is_text and not has_role(name, "conditions", columns) and _is_mostly_numbers(cells):
            cure = f" For categories, pass columns={{'conditions': [{name!r}]}}."
            _numbers(cells, decimal, problems, cure)
    return LabelTable(roles, edges, pd.DataFrame(conditions, index=roles.index))


def numbers_or_text(cells: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Return numbers if every filled cell is one, as integers if they can be; else text."""
    cells = cells.fillna("")
    numbers = parse_numbers(cells.tolist(), decimal or find_decimal(cells))
    if not np.isfinite(numbers[cells != ""]).all():
        return np.array([cell or None for cell in cells], dtype=object)
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


def _interpret(
    sheet: Sheet, columns: Columns, wear_unit: str | None, decimal: str | None, problems: list[str]
) -> LabelTable:
    """Return one sheet's labels, with the conditions still as text."""
    headers = list(sheet.cells)
    cells = [column for _, column in sheet.cells.items()]
    positions = assign_roles(headers, columns)
    conditions = sheet.cells.iloc[:, positions["conditions"]]
    if not conditions.columns.is_unique:
        raise ValueError(f"The labels have a header twice: {headers}. Rename one.")

    roles = pd.DataFrame({"sheet": sheet.name}, index=sheet.cells.index)
    for role in ("file", "cut", "tool", "class"):
        if positions[role]:
            first, *others = (cells[i] for i in positions[role])
            roles[role] = first.str.cat(others, sep="/").where(first != "", "") if others else first
    for role in ("age", "start", "end"):
        for i in positions[role]:
            cure = f" To keep the column as a condition, pass columns={{{role!r}: None}}."
            roles[role] = _numbers(cells[i], decimal, problems, cure)
            if role != "age":
                units = stated_units(headers[i], sheet.units[i], "time")
                roles[role] *= _unit_size(headers[i], units, "time", problems) or 1

    # A column "unit" may state that of the wear in each row.
    in_rows = {unit for name in conditions if plain(name) == "unit" for unit in conditions[name]}
    sizes = {}
    for i in positions["wear"]:
        units = {unit for unit in in_rows if is_unit(unit, "length")}
        units |= stated_units(headers[i], sheet.units[i], "length")
        if wear_unit:  # it stands in for a word that is no unit, as in "VB (Zeiss)"
            units = {wear_unit, *(unit for unit in units if is_unit(unit, "length"))}
        sizes[i] = _unit_size(headers[i], units, "length", problems)
    usual_size = next(filter(None, sizes.values()), 1)  # often only the first edge states it

    edges = pd.DataFrame(index=roles.index)
    for edge, (i, size) in enumerate(sizes.items()):
        wear = _numbers(cells[i], decimal, problems) * (size or usual_size)
        edges[edge] = wear.round(12)  # so that 300 µm reaches a threshold of 0.3 mm
        if (impossible := (wear < 0) | (wear > MAX_WEAR_MM)).any():
            problems.append(
                f"{roles.index[impossible.argmax()]}: a wear of {wear[impossible][0]:g} mm cannot "
                'be. If the readings are in micrometres, pass wear_unit="um".'
            )
        # A header that was merged over several edges stands only over the first in a text file.
        if headers[i + 1 : i + 2] == [""] and any(map(NUMBER.fullmatch, cells[i + 1])):
            problems.append(
                f"The labels' column after {headers[i]!r} has numbers but no header. Give it one, "
                "such as 'wear 2' for another edge."
            )
    return LabelTable(roles, edges, conditions)


def _unit_size(header: str, units: set[str], quantity: str, problems: list[str]) -> float | None:
    """Return the size, in mm or s, that a column's `units` agree on; None if it has none."""
    try:
        sizes = {unit_factor(unit, quantity) for unit in units}
    except ValueError as error:
        cure = "Write a known one, or for wear pass it as wear_unit=."
        problems.append(f"The labels' column {header!r}: {error}. {cure}")
        return None
    if len(sizes) > 1:
        problems.append(
            f"The labels' column {header!r} is given two units, and one contradicts the other: "
            f"{sorted(units)}. Keep one, in the table or in wear_unit=."
        )
    return min(sizes, default=None)


def _is_mostly_numbers(cells: pd.Series) -> bool:
    numeric = [NUMBER.fullmatch(cell) or MEASUREMENT.fullmatch(cell) for cell in cells if cell]
    return numeric.count(None) < len(numeric) / 2


def _numbers(
    cells: pd.Series, decimal: str | None, problems: list[str], cure: str = ""
) -> np.ndarray:
    """Return the cells as numbers, and refuse each filled one that is none."""
    numbers = parse_numbers(cells.tolist(), decimal)
    is_bad = (cells != "") & ~np.isfinite(numbers)
    problems += [
        f"{row}: {cells.name} is {value!r}. Write a plain number, without a unit or a thousands "
        f"separator, or leave the cell empty.{cure}"
        for row, value in cells[is_bad].items()
    ]
    return np.where(is_bad, np.nan, numbers)
