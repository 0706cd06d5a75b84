"""Find the names and units of a table's columns in the rows above its samples."""

import re
from itertools import pairwise

from ._table import NUMBER, Row
from ._time_columns import mentions_time
from ._units import is_unit

# What a row of units may hold. The sizes do not matter here, as they do in `_units`.
UNIT = re.compile(
    r"""
      -*                # none
    | [(\[] .* [)\]]    # anything in brackets
    | (?: [kmuµμn]? (?: volts? | pa | hz | rad | nm | [nvagwm] )
        | rpm | db | bar | deg[ ]?c? | °c? | c | % | min | 1(?=/)
      ) (?: [/·*. ] \S+ )?   # perhaps times or over something else
    """,
    re.IGNORECASE | re.VERBOSE,
)
VALUE = re.compile(
    r"""
      = | :[ ]-?\d                 # "dt = 2 ms" or "Gain: 10"
    | ^ \d+ [:/.-] \d+ [:/.-] \d   # a date or a time of day
    """,
    re.VERBOSE,
)
# As a name, a longer word such as "Volt" is as good as any.
MAX_SYMBOL_LENGTH = 3


def find_header(above: list[Row], numeric: list[int]) -> tuple[Row, Row]:
    """Return the names and the units, from the rows `above` the columns that are `numeric`."""
    rows = _header_rows(above, numeric[-1])
    units: Row = []
    for depth, (row, upper) in enumerate(pairwise([*rows, []])):
        if not (upper and _holds_units(row, upper, numeric)):
            return (row, units) if len(row) > numeric[-1] else ([], [])
        # Oscilloscopes call their time X.
        upper_names_time = mentions_time(upper[0]) or upper[0] == "X"
        upper_ends_preamble = len(above) > depth + 2 and not upper_names_time
        if upper_ends_preamble and _units_can_be_names(row):
            return row, []
        units = row
    return [], []


def _header_rows(above: list[Row], last_column: int) -> list[Row]:
    """Return the rows that span the samples and state no values, from the nearest upwards."""
    rows: list[Row] = []
    for row in reversed(above):
        if row[0].startswith(";") and len(row) == last_column + 2:  # ;Headers,time,x
            row = row[1:]
        row = [row[0].lstrip("#%; "), *row[1:]]
        if len(row) == 1 and NUMBER.fullmatch(row[0]):  # a time before the channels begin
            continue
        # Only a row of units may end early.
        fits = len(row) > last_column or (not rows and all(map(_is_any_unit, row)))
        if not fits or row[0].endswith((":", "=")):
            break
        last = row[: last_column + 1][-1]
        states_values = VALUE.search(last) or NUMBER.fullmatch(last)
        # "x-axis,1,2" names two channels, while "Gain,5" is a setting.
        has_channel_number = row[0][:1].isalpha() and re.fullmatch("[1-9]", last)
        if not states_values or (has_channel_number and (rows or row[1:2] == ["1"])):
            rows.append(row)
    return [row for row in rows if row is rows[-1] or not _repeats_one_word(row)]


def _repeats_one_word(row: Row) -> bool:
    """Tell a word for all channels, such as a filter's "OFF", from their names or their unit."""
    label, *cells = row
    words = list(filter(None, cells))
    is_repeated = len(words) > len(set(words)) == 1
    is_named_or_unit = mentions_time(label) or is_unit(label, "time") or "unit" in label.lower()
    return is_repeated and not is_named_or_unit and not UNIT.fullmatch(words[0])


def _holds_units(row: Row, upper: Row, numeric: list[int]) -> bool:
    """Tell whether a row gives the units of the names in the row above it."""
    cells = [row[i] if i < len(row) else "" for i in numeric]
    mostly_known = 2 * sum(map(_is_any_unit, cells)) > len(cells)
    has_time_unit = any(
        is_unit(cell, "time") and (mentions_time(name) or name == cell)
        for cell, name in zip(row, upper, strict=False)
    )
    # Names differ, while units and descriptions repeat.
    names = {upper[i] for i in numeric} - {""}
    repeats = len(set(cells)) < len(cells) == len(names)
    return mostly_known or has_time_unit or repeats


def _units_can_be_names(row: Row) -> bool:
    """Tell whether a row such as "Second,Volt" can be the whole header."""
    words = {cell for cell in row if cell.isalpha() and len(cell) > MAX_SYMBOL_LENGTH}
    return is_unit(row[0], "time") and len(words) == len(row)


def _is_any_unit(cell: str) -> bool:
    return bool(UNIT.fullmatch(cell)) or is_unit(cell)
