"""Work out from its first rows how a table of samples is laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ._clocks import mentions_time
from ._columns import FileProblem
from ._stated import STATEMENT
from ._table import NUMBER
from ._units import is_unit

# A time of day or a duration, perhaps after a date: hours, minutes, seconds and their fraction.
STAMP = r"(\d+):(\d\d?):(\d\d?)(?:[.,:](\d+))?|(?:^|\s)(\d+):(\d\d)[.,](\d+)"
SYMBOL = r"[kmuµμn]?(?:volts?|pa|hz|rad|nm|[nvagwm])|rpm|db|bar|deg ?c?|°c?|c|%|min"
UNIT = re.compile(rf"-*|[(\[].*[)\]]|(?:{SYMBOL}|1(?=/))(?:[/·*. ]\S+)?", re.IGNORECASE)
# An empty column is a dead channel, unless it is there for remarks.
REMARKS = re.compile(r"[ck]omm?ent|note|remark|bemerk|event|mark|annot|label|alarm", re.IGNORECASE)
LABELLED_NUMBER = re.compile(r"(?:[=>]|[A-Za-z]:) ?-?[\d.]+$")
N_SAMPLE_ROWS = 30

Row = list[str]


@dataclass
class Layout:
    """Where a table's samples begin, and what its columns are."""

    first_row: int
    sample: list[Row]
    numeric: list[int]
    stamps: list[int]
    faulty: list[int]  # channels that have no numbers in the sample
    names: Row
    units: Row
    statements: list[str]  # values that stand under their names, as lines of a preamble


def numeric_columns(row: Row) -> tuple[int, ...]:
    """Return the positions of a row's numbers."""
    return tuple(column for column, cell in enumerate(row) if NUMBER.fullmatch(cell))


def find_layout(top: Sequence[Row], sample: list[Row]) -> Layout:
    """Judge the columns by rows from further down, then find the first of `top` like those.

    No row ends in an empty cell.
    """
    # Rows of numbers outvote a preamble, even in a very short file.
    shapes = [numeric_columns(row) for row in sample]
    votes: Counter[tuple[int, ...]] = Counter()
    for recency, shape in enumerate(shapes):
        votes[shape] += (1000 + recency) * len(shape)
    if not any(shapes):
        raise FileProblem("has no rows of numbers. Check that it is a recording.")
    numeric = votes.most_common(1)[0][0]
    sample = [row for row, shape in zip(sample, shapes, strict=True) if shape == numeric]

    first = _first_data_row(top, numeric, sample[-1])
    names, units = _header([row for row in top[:first] if row], numeric)
    width = max(len(names), *map(len, sample))
    names, units, start, usual = (
        (row + [""] * width)[:width] for row in (names, units, top[first], sample[-1])
    )
    timed = (i for i, cell in enumerate(usual) if ":" in cell and re.search(STAMP, cell))
    stamps = [i for i in timed if not LABELLED_NUMBER.search(usual[i])]
    stated = [i for i in numeric_columns(units) if not usual[i]]

    def is_faulty(i: int) -> bool:
        if usual[i]:  # text, which may be a sensor's failure, or a number with a unit or a label
            number = NUMBER.match(usual[i])
            with_unit = number and UNIT.fullmatch(usual[i][number.end() :].strip())
            failed = NUMBER.fullmatch(start[i]) and numeric[0] < 3
            return bool(with_unit or failed or LABELLED_NUMBER.search(usual[i]))
        if names[i]:
            is_text = start[i] and not NUMBER.fullmatch(start[i])
            labels_rows = i == 0 and not UNIT.fullmatch(units[0])  # such as "Name" over "Unit"
            return not (is_text or labels_rows or i in stated or REMARKS.search(names[i]))
        return not any(names) and i - 1 in numeric and i + 1 in numeric

    known = {*numeric, *stamps}
    faulty = [i for i in range(width) if i not in known and is_faulty(i)]
    statements = [f"{names[i]}: {units[i]}" for i in stated]
    units = [unit.strip("[]()-") for unit in units]
    return Layout(first, sample, list(numeric), stamps, faulty, names, units, statements)


def _first_data_row(rows: Sequence[Row], numeric: tuple[int, ...], usual: Row) -> int:
    """Return the first row like `usual`, or that of damaged or annotated rows right above it."""

    def is_plain(row: Row) -> bool:
        labelled = row and row[0][:1].isalpha() and not usual[0][:1].isalpha()
        complete = set(numeric) <= set(numeric_columns(row))
        return complete and not (labelled and 0 not in numeric) and not is_statement(row)

    def is_statement(row: Row) -> bool:
        # Tektronix writes its settings beside the first samples.
        own_label = _is_label(row[0]) and row[0] != usual[0]
        return numeric[0] < 3 and (own_label or bool(STATEMENT.search("\t".join(row))))

    first = next((i for i, row in enumerate(rows) if is_plain(row)), None)
    if first is None:
        raise FileProblem("has no rows of numbers at its top. Pass skip_rows= to reach them.")
    top = next(i for i, row in enumerate(rows) if row)
    if first <= top + 1 and len(numeric) > 1 and _numbers_columns(rows[top], usual, 0):
        return top + 1  # as pandas does
    for above in reversed(range(first)):
        if row := rows[above]:
            present = set(numeric).intersection(numeric_columns(row))
            damaged = present and (0 in present or len(row) > numeric[-1])
            if len(row) == 1 < len(usual) and above > 0:  # no channel has begun yet
                break
            # Yokogawa names its settings in a first column that the samples leave empty.
            is_setting = numeric[0] == 1 and row[0] and not usual[0] and above > 2
            if not damaged or is_setting or is_statement(row) or _is_names(row, usual):
                break
            first = above
    return first


def _is_names(row: Row, usual: Row) -> bool:
    """Tell a header with numbers in it from a damaged row."""
    numbered = any(_numbers_columns(row[1:], usual, start) for start in (0, 1))
    return mentions_time(row[0]) or (numbered and len(row) > 1 and not NUMBER.fullmatch(row[0]))


def _numbers_columns(row: Row, usual: Row, start: int) -> bool:
    cells = [cell for cell in row if cell]
    counts = cells == [str(start + i) for i in range(len(cells))]
    unlike = sum("." in cell or "," in cell for cell in usual) >= min(2, len(cells))
    return counts and (unlike or (start == 0 and len(row) > 2))


def _is_label(cell: str) -> bool:
    return cell.endswith((":", "=")) or re.match(r"[#%](?![A-Z/0]+[!?]|N/A)", cell) is not None


def _header(above: list[Row], numeric: tuple[int, ...]) -> tuple[Row, Row]:
    """Return the names and the units: the nearest rows that span the data and state no values."""
    rows: list[Row] = []
    for row in reversed(above):
        if row[0].startswith(";") and len(row) == numeric[-1] + 2:  # ;Headers,time,x
            row = row[1:]
        row = [row[0].lstrip("#%; "), *row[1:]]
        if row[0].endswith((":", "=")):
            break
        if len(row) <= numeric[-1]:  # only a row of units may end early
            if len(row) == 1 and NUMBER.fullmatch(row[0]):  # a time before the samples begin
                continue
            if rows or not all(UNIT.fullmatch(cell) or is_unit(cell) for cell in row):
                break
        last = row[min(numeric[-1], len(row) - 1)]
        has_values = re.search(r"=|: -?\d|^\d+[:/.-]\d+[:/.-]\d", last) or NUMBER.fullmatch(last)
        numbers_channels = row[0][:1].isalpha() and re.fullmatch("[1-9]", last)
        if not has_values or (numbers_channels and (rows or row[1:2] == ["1"])):
            rows.append(row)
    # One word for all channels, such as a filter's "OFF", neither names them nor is their unit.
    rows = [row for row in rows[:-1] if not _is_one_word(row)] + rows[-1:]
    units: Row = []
    for depth, (row, upper) in enumerate(pairwise([*rows, []])):
        if not (upper and _is_units(row, upper, numeric)):
            return (row, units) if len(row) > numeric[-1] else ([], [])
        # "Second,Volt" is the whole header where the row above only ends a preamble.
        in_words = all(len(cell) > 3 and cell.isalpha() for cell in row) and is_unit(row[0], "time")
        ends_preamble = len(above) > depth + 2 and not mentions_time(upper[0]) and upper[0] != "X"
        if in_words and ends_preamble and len(set(row)) == len(row):
            return row, []
        units = row
    return [], []


def _is_one_word(row: Row) -> bool:
    words = [cell for cell in row[1:] if cell]
    heads_clock = mentions_time(row[0]) or is_unit(row[0].strip("[]()"), "time")
    if len(words) < 2 or heads_clock or "unit" in row[0].lower():
        return False
    return len(set(words)) == 1 and not UNIT.fullmatch(words[0])


def _is_units(row: Row, upper: Row, numeric: tuple[int, ...]) -> bool:
    cells = [(row[i] if i < len(row) else "") for i in numeric]
    known = [bool(UNIT.fullmatch(cell)) or is_unit(cell) for cell in cells]
    under_time = any(
        is_unit(cell, "time") and (mentions_time(name) or name == cell)
        for cell, name in zip(row, upper, strict=False)
    )
    # Names differ, while units and descriptions repeat.
    repeats = len(set(cells)) < len(cells) == len({upper[i] for i in numeric} - {""})
    return 2 * sum(known) > len(known) or under_time or repeats
