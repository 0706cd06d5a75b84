"""Work out where a table's samples begin and end, and what its columns hold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ._columns import FileProblem, Options
from ._header import UNIT, find_header
from ._stated import STATEMENT
from ._table import NUMBER, STAMP, Row, find_decimal
from ._time_columns import mentions_time
from ._units import is_unit

N_TYPICAL_ROWS = 30
# A setting takes up to three cells: its name, value and unit. Samples further right lie beside it.
SETTING_WIDTH = 3
# "Gain:" or "# remark", but not a spreadsheet's error such as "#N/A" or "#DIV/0!".
LABEL = re.compile(r".*[:=]$|[#%](?![A-Z/0]+[!?]|N/A)", re.DOTALL)
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
# "x=1.5" or "x: 1.5"
LABELLED_NUMBER = re.compile(r"(?:[=>]|[A-Za-z]:) ?-?[\d.]+$")
TWO_LETTERS = re.compile(r"[^\W\d]{2}")
# An empty column is a dead channel, unless it is there for remarks.
REMARKS = re.compile(r"(?i)[ck]omm?ent|note|remark|bemerk|event|mark|annot|label|alarm")
SUMMARY = re.compile(r"(?i)(?:mean|av[eg]|max|min|sum|total|st?d|rms|count|samples).*|.*[:=]")


@dataclass
class Layout:
    """Where a table's samples begin, and what its columns are. Lists of integers are columns."""

    separator: str
    decimal: str | None
    first_line: int  # of the samples, from 0 and with the skipped lines
    width: int
    above: list[Row]  # the rows before the first sample
    typical: list[Row]  # some sound rows of samples
    numeric: list[int]
    stamps: list[int]  # dates and times
    faulty: list[int]  # channels that have no numbers in the typical rows
    names: Row
    units: Row
    statements: list[str]  # values that stand under their names, as lines of a preamble


def numeric_columns(row: Row) -> list[int]:
    """Return the positions of a row's numbers."""
    return [column for column, cell in enumerate(row) if NUMBER.fullmatch(cell)]


def find_layout(
    rows: Iterable[Row], later_rows: list[Row], separator: str, options: Options
) -> Layout:
    """Judge the columns by some `later_rows`, then find the first of all `rows` that is like them.

    No row ends in an empty cell.
    """
    later_rows = later_rows[-N_TYPICAL_ROWS:]
    shapes = list(map(numeric_columns, later_rows))
    if not any(shapes):
        raise FileProblem("has no rows of numbers. Check that it is a recording.")
    # Each number has a vote, so samples outvote a preamble even in a very short file.
    numeric = max(reversed(shapes), key=lambda shape: len(shape) * shapes.count(shape))
    typical = [row for row, shape in zip(later_rows, shapes, strict=True) if shape == numeric]
    usual = typical[len(typical) // 2]  # a setting may come before them, and a total after

    *above, first = _up_to_first_sample(rows, usual, numeric)
    names, units = find_header(list(filter(None, above)), numeric)
    width = max(map(len, [names, *typical]))
    names, units, first, usual = (padded(row, width) for row in (names, units, first, usual))

    # Some names head a setting, whose value stands among the units.
    settings = [i for i in numeric_columns(units) if not usual[i]]
    others = [i for i in range(width) if i not in numeric + settings]
    stamps = [i for i in others if _is_stamp(usual[i])]

    def is_faulty_channel(i: int) -> bool:
        began_as_number = NUMBER.fullmatch(first[i])
        if usual[i]:  # text, which a sensor may write when it fails
            failed = began_as_number and numeric[0] < SETTING_WIDTH
            return bool(failed or _is_annotated_number(usual[i]))
        if names[i]:
            holds_text = (first[i] and not began_as_number) or REMARKS.search(names[i])
            labels_rows = i == 0 and not UNIT.fullmatch(units[i])  # such as "Name" over "Unit"
            return not (holds_text or labels_rows)
        return not any(names) and i - 1 in numeric and i + 1 in numeric

    return Layout(
        separator=separator,
        decimal=options.decimal or _decimal_mark(typical, numeric, separator),
        first_line=options.skip_rows + len(above),
        width=width,
        above=above,
        typical=typical,
        numeric=numeric,
        stamps=stamps,
        faulty=[i for i in others if i not in stamps and is_faulty_channel(i)],
        names=names,
        units=[unit.strip("[]()-") for unit in units],
        statements=[f"{names[i]}: {units[i]}" for i in settings],
    )


def padded(row: Row, width: int) -> Row:
    """Return exactly `width` cells."""
    return (row + [""] * width)[:width]


def is_footer(cells: tuple, layout: Layout) -> bool:
    """Tell a closing remark or a summary from a damaged last row. A lacking cell is None."""
    if is_unit(layout.units[0], "time") and set(cells[1:]) == {""}:
        return True  # an oscilloscope's time axis can outlast its channels
    row = [cell or "" for cell in cells]
    label = row[0]
    in_words = TWO_LETTERS.search(label) and not SPREADSHEET_ERROR.match(label)
    if not in_words or len(row) == 1 or re.search(STAMP, label):
        return False
    is_summary = 0 in layout.numeric and SUMMARY.fullmatch(label)
    has_samples = set(layout.numeric).intersection(numeric_columns(row))
    return bool(0 in layout.stamps or is_summary or not has_samples)


def _up_to_first_sample(rows: Iterable[Row], usual: Row, numeric: list[int]) -> list[Row]:
    """Return the rows up to the first like `usual`, or to the damaged ones right above that."""
    top: list[Row] = []
    for row in rows:
        if not any(top) and len(numeric) > 1 and _numbers_the_columns(row, usual, start=0):
            row = []  # the header that pandas writes where it has no names
        top.append(row)
        if _is_sound_sample(row, usual, numeric):
            break
    else:
        raise FileProblem("has no rows of numbers at its top. Pass skip_rows= to reach them.")
    # A damaged sample must be reported later, and not be lost in the preamble.
    for index, row in reversed(list(enumerate(top[:-1]))):
        if _is_damaged_sample(row, index, usual, numeric):
            del top[index + 1 :]
        elif row:
            break
    return top


def _is_sound_sample(row: Row, usual: Row, numeric: list[int]) -> bool:
    if not set(numeric).issubset(numeric_columns(row)):
        return False
    has_own_word = row[0][:1].isalpha() and not usual[0][:1].isalpha() and 0 not in numeric
    return not has_own_word and not _is_setting(row, usual, numeric)


def _is_damaged_sample(row: Row, index: int, usual: Row, numeric: list[int]) -> bool:
    """Tell a sample with a fault or a remark from the last row of a preamble."""
    present = set(numeric).intersection(numeric_columns(row))
    spans_samples = present and (0 in present or len(row) > numeric[-1])
    if not spans_samples or _is_setting(row, usual, numeric):
        return False
    label, *cells = row
    precedes_channels = index > 0 and not cells and len(usual) > 1  # it has only a time
    # A long preamble may name its settings in a first column that the samples leave empty.
    ends_settings = index > 2 and label and not usual[0] and numeric[0] == 1
    numbers_channels = any(_numbers_the_columns(cells, usual, start) for start in (0, 1))
    is_header = mentions_time(label) or (numbers_channels and not NUMBER.fullmatch(label))
    return not (precedes_channels or ends_settings or is_header)


def _is_setting(row: Row, usual: Row, numeric: list[int]) -> bool:
    """Tell whether the numbers in the samples' columns are the value of a setting."""
    has_own_label = LABEL.match(row[0]) and row[0] != usual[0]
    return numeric[0] < SETTING_WIDTH and bool(has_own_label or STATEMENT.search("\t".join(row)))


def _numbers_the_columns(row: Row, usual: Row, start: int) -> bool:
    """Tell whether a row counts up from `start`, where samples are unlikely to."""
    cells = list(filter(None, row))
    counts_up = all(cell == str(number) for number, cell in enumerate(cells, start))
    n_fractions = sum("." in cell or "," in cell for cell in usual)
    return counts_up and (n_fractions >= min(2, len(cells)) or (start == 0 and len(row) > 2))


def _is_stamp(cell: str) -> bool:
    return bool(re.search(STAMP, cell)) and not LABELLED_NUMBER.search(cell)


def _is_annotated_number(cell: str) -> bool:
    """Tell a sample such as "1.5 V" or "x=1.5" from other text."""
    number = NUMBER.match(cell)
    has_unit = number and UNIT.fullmatch(cell[number.end() :].strip())
    return bool(has_unit or LABELLED_NUMBER.search(cell))


def _decimal_mark(rows: list[Row], numeric: list[int], separator: str) -> str | None:
    """Return the decimal mark. Where all have three decimals, a whole number casts doubt on it."""
    if decimal := next(filter(None, map(find_decimal, reversed(rows))), None):
        return decimal
    for i in numeric:
        if marked := [row[i] for row in rows if re.search("[.,]", row[i])]:
            decimal = "," if "," in marked[0] else "."
            if len(marked) < len(rows) and (decimal == "," or separator == ";"):
                raise FileProblem(
                    f"has numbers such as {marked[0]!r}, where the mark may be a decimal or a "
                    "thousands separator. State the decimal mark with decimal=."
                )
    return decimal
