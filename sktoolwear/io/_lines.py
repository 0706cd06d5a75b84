"""Split lines of text into rows, and notice where that would misread their numbers."""

import re
from itertools import islice
from mmap import mmap

from ._columns import FileProblem, Options
from ._layout import N_TYPICAL_ROWS, Layout, find_layout, numeric_columns
from ._table import Row, find_separator, split_rows, trimmed

# It takes this many rows to show a habit, such as a separator or a fixed number of decimals.
N_WITNESSES = 11
TAIL_BYTES = 2**12
DIGIT = re.compile(r"\d")
WHOLE_NUMBER = re.compile(r"-?\d+(?:[eE][-+]?\d+)?")
# Only half of a number looks like the "05" of 1,05 or the "-0" of -0,5.
HALF_NUMBER = re.compile(r"0\d|-0$")
SIGNS_AND_WHOLE_PART = re.compile(r"^[-+]?\d*|[-+]")
COMMAS = (
    "seems to use commas both between values and as the decimal mark, so its columns cannot be "
    "told apart. Export it with semicolons, or with decimal points; or state separator= and "
    "decimal=."
)


def find_text_layout(lines: list[str], options: Options) -> Layout:
    """Find the separator in the last of some `lines`, and then how their rows are laid out."""
    later = list(islice(filter(DIGIT.search, reversed(lines)), N_TYPICAL_ROWS))[::-1]
    latest = later[len(later) // 2 :][-N_WITNESSES:]  # a short file may be half preamble
    separator = options.separator or find_separator(latest)
    if separator == options.decimal and '"' not in "".join(latest[-1:]):
        separator = ";"  # one column
    later_rows = [_split(line, separator) for line in later]
    width = max(map(len, later_rows[-len(latest) :]), default=0)
    rows = (_split(line, separator, width) for line in lines)
    layout = find_layout(rows, later_rows, separator, options)
    if separator == "," and not (options.separator or options.decimal or any(layout.names)):
        _check_commas(layout)
    return layout


def check_last_number(data: mmap, separator: str) -> None:
    """Notice a file that is cut off inside its last number, where numbers have a fixed form."""
    tail = data[-TAIL_BYTES:].decode("latin-1")
    lines = tail.split("\n")[1:]
    if len(lines) <= N_WITNESSES or not tail[-1].isdigit():
        return
    endings = ("".join(_split(line, separator)[-1:]) for line in lines[-N_WITNESSES - 1 :])
    *lengths, last = (len(SIGNS_AND_WHOLE_PART.sub("", ending)) for ending in endings)
    if last < min(lengths) == max(lengths):
        raise FileProblem(
            "is truncated inside its last number. Copy it again, or delete that line."
        )


def _split(line: str, separator: str, width: int = 0) -> Row:
    """Return a line's cells. Between blanks, the samples' `width` tells where names end."""
    if separator != " ":
        return trimmed(split_rows([line], separator)[0])
    line = re.sub(r"^([#%]) +", r"\1", line.strip())  # the mark of a comment is no cell
    [row] = split_rows([line], separator)
    if 0 < width < len(row) and 0 not in numeric_columns(row):
        # Names with blanks in them can be told apart only by wider gaps.
        row = re.split(r"\s{2,}|\t", line)
        return row if len(row) == width else [line]
    return row


def _check_commas(layout: Layout) -> None:
    """Refuse whole numbers that look like the halves of decimal ones."""
    rows = layout.typical
    cells = [cell for row in rows for cell in row]
    if not all(map(WHOLE_NUMBER.fullmatch, cells)):
        return
    width = layout.width
    header = next(filter(None, reversed(layout.above)), [])
    lacks_names = width / 2 <= len(header) < width and not numeric_columns(header)
    # Of a pair, only the first half can be negative.
    signed = {i % 2 for i, cell in enumerate(cells) if "-" in cell}
    signed_in_pairs = signed == {0} and width % 2 == 0 and len(rows) >= N_WITNESSES
    if lacks_names or signed_in_pairs or any(map(HALF_NUMBER.match, cells)):
        raise FileProblem(COMMAS)
