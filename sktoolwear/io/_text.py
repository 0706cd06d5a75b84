"""Read delimited text and workbooks as they are really saved."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from mmap import ACCESS_READ, mmap
from operator import gt
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ._columns import EVERYTHING, Column, FileProblem, Options, choose
from ._layout import N_SAMPLE_ROWS, STAMP, Layout, Row, find_layout, numeric_columns
from ._stated import rate_in_lines
from ._table import decode, find_decimal, find_separator, parse_numbers, read_sheets, split_rows
from ._units import is_unit

HEAD_BYTES = 2**15
TAIL_BYTES = 2**12
# A table with more columns than this, and than rows, has a row for each channel.
MAX_CHANNELS = 128
SUMMARY = re.compile(r"(?i)(?:mean|av[eg]|max|min|sum|total|st?d|rms|count|samples).*|.*[:=]")
COMMAS = (
    "seems to use commas both between values and as the decimal mark, so its columns cannot be "
    "told apart. Export it with semicolons, or with decimal points; or state separator= and "
    "decimal=."
)


def read_text(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Find the layout in the head of a file, then read its numbers, dates and times."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        # A line of UTF-16 does not end with the byte of its line feed.
        head += file.read() if b"\0" in head else file.readline()
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        tail = file.read().decode("latin-1")
    text = decode(head if not options.skip_rows else path.read_bytes(), options.encoding)
    lines = text.split("\n")[options.skip_rows :][:HEAD_BYTES]
    sample = _sample(lines)
    separator = options.separator or find_separator(sample[len(sample) // 2 :][-9:])
    if separator == options.decimal and '"' not in "".join(sample[-1:]):
        separator = ";"  # one column
    rows = list(_Rows(sample, separator))
    layout = find_layout(_Rows(lines, separator, max(map(len, rows[-5:]), default=0)), rows)
    preamble = lines[: layout.first_row]
    if separator == "," and not (options.separator or options.decimal or any(layout.names)):
        _check_commas(layout.sample, [row for row in _Rows(preamble, ",") if row])
    _check_last_number(tail, separator)

    decimal = options.decimal or _decimal(layout, separator)
    first_line = options.skip_rows + layout.first_row
    same_lines = b"\0" not in head and head.count(b"\r") in (0, head.count(b"\n"))
    arrays = _read_regular(path, first_line, layout, separator, decimal) if same_lines else None
    if arrays is None:
        whole = len(head) == path.stat().st_size or options.skip_rows
        text = text if whole else decode(path.read_bytes(), options.encoding)
        cells = _split_cells(text.split("\n")[first_line:], separator, len(layout.names))
        columns = _convert(cells, first_line, layout, decimal, options)
    else:
        columns = {i: Column(None, array.__getitem__) for i, array in enumerate(arrays)}
    return _name(columns, layout, preamble, decimal, options)


def read_workbook(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read the only sheet of samples, or the one that `variable` names."""
    sheets = {}
    for name, grid in read_sheets(path).items():
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in grid]
        sheets[name] = [_trimmed(row) for row in rows[options.skip_rows :]]
    sizes = {name: sum(map(bool, map(numeric_columns, rows))) for name, rows in sheets.items()}
    # A sheet of settings has few numbers beside one of samples.
    least = 1 if options.variable is not None else max(1, min(50, max(sizes.values()) // 2))
    rows = sheets[choose((n for n in sheets if sizes[n] >= least), options.variable, "sheet")]
    layout = find_layout(rows, [row for row in rows[:1000] if row][-N_SAMPLE_ROWS:])
    width = len(layout.names)
    body = [(row + [""] * (width + 1))[: width + 1] for row in rows[layout.first_row :]]
    cells = pl.DataFrame(body, orient="row")
    decimal = options.decimal or _decimal(layout, "")
    columns = _convert(cells, options.skip_rows + layout.first_row, layout, decimal, options)
    preamble = ["\t".join(row) for row in rows[: layout.first_row]]
    return _name(columns, layout, preamble, decimal, options)


class _Rows(Sequence):
    """Lines as rows of cells, split only when they are looked at."""

    def __init__(self, lines: list[str], separator: str, width: int = 0) -> None:
        self.lines, self.separator, self.width = lines, separator, width

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(_Rows(self.lines[index], self.separator, self.width))
        line = self.lines[index]
        if self.separator != " ":
            return _trimmed(split_rows([line], self.separator)[0])
        line = re.sub(r"^([#%]) +", r"\1", line.strip())  # the mark of a comment is no cell
        row = split_rows([line], " ")[0]
        if 0 < self.width < len(row) and 0 not in numeric_columns(row):
            # Names with blanks in them can be told apart only by wider gaps.
            row = re.split(r"\s{2,}|\t", line)
            return row if len(row) == self.width else [line]
        return row


def _trimmed(row: Row) -> Row:
    while row and not row[-1]:
        row.pop()
    return row


def _sample(lines: list[str]) -> list[str]:
    with_digits = (line for line in reversed(lines) if re.search(r"\d", line))
    return list(islice(with_digits, N_SAMPLE_ROWS))[::-1]


def _name(
    columns: dict[int, Column],
    layout: Layout,
    preamble: list[str],
    decimal: str | None,
    options: Options,
) -> list[Column]:
    """Give the columns their names and units, and the rate that the preamble states."""
    statements = preamble + layout.statements
    rate = rate_in_lines(statements, options.time_unit, decimal, bool(options.decimal))
    n_rows = len(columns[layout.numeric[0]].load(EVERYTHING))
    if len(columns) > max(MAX_CHANNELS, n_rows) and not any(layout.names):
        rows = np.column_stack([c.checked(c.load(EVERYTHING)) for c in columns.values()])
        return [Column(None, row.__getitem__, rate=rate) for row in rows]
    return [
        replace(c, name=layout.names[i] or None, unit=c.unit or layout.units[i], rate=rate)
        for i, c in columns.items()
    ]


def _decimal(layout: Layout, separator: str) -> str | None:
    """Return the decimal mark. Where all have three decimals, a whole number casts doubt on it."""
    if decimal := next(filter(None, map(find_decimal, reversed(layout.sample))), None):
        return decimal
    for column in ([row[i] for row in layout.sample] for i in layout.numeric):
        marked = [cell for cell in column if re.search("[.,]", cell)]
        if marked:
            decimal = marked[0][-4]
            if len(marked) < len(column) and (decimal == "," or separator == ";"):
                raise FileProblem(
                    f"has numbers such as {marked[0]!r}, where the mark may be a decimal or a "
                    "thousands separator. State the decimal mark with decimal=."
                )
    return decimal


def _read_regular(
    path: Path, first_line: int, layout: Layout, separator: str, decimal: str | None
) -> list[np.ndarray] | None:
    """Parse a file whose every row is complete, at full speed; return None for any other."""
    if separator == " " or len(layout.numeric) < len(layout.names):
        return None
    if decimal == ",":  # Polars would take the thousands of 1.200 for decimals
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            if data.find(b".", sum(len(file.readline()) for _ in range(first_line))) >= 0:
                return None

    def may_be_clock(index: int) -> bool:
        values = [float(row[index].replace(",", ".")) for row in layout.sample]
        return sum(map(gt, values, values[1:])) < 3

    try:
        table = pl.read_csv(
            path,
            has_header=False,
            separator=separator,
            skip_lines=first_line,
            # A time needs more digits than float32 has.
            schema={str(i): pl.Float64 if may_be_clock(i) else pl.Float32 for i in layout.numeric},
            decimal_comma=decimal == ",",
            quote_char=None,
            glob=False,
        )
    except (pl.exceptions.PolarsError, ValueError):
        return None
    arrays = [column.to_numpy() for column in table]  # an empty cell becomes NaN
    return arrays if len(table) and all(np.isfinite(array).all() for array in arrays) else None


def _split_cells(text: list[str], separator: str, width: int) -> pl.DataFrame:
    """Return `width` columns of text, and one of whatever else the lines hold."""
    lines = pl.Series(text)
    if separator == " ":
        lines = lines.str.strip_chars().str.replace_all(r"\s+", " ")
    elif separator == ",":
        # A quoted comma is a decimal mark or part of a date: keep it from the split.
        lines = lines.str.replace_all(r'((?:^|,) *"[^",]+),([^",]+")', "${1}\0${2}")
    fields = lines.str.splitn(separator, width + 1).struct.unnest()
    return fields.select(pl.all().str.strip_chars(f' \t"\x1a{separator}').str.replace("\0", ","))


def _convert(
    cells: pl.DataFrame, first_line: int, layout: Layout, decimal: str | None, options: Options
) -> dict[int, Column]:
    """Return the columns of numbers and times, without blank lines, comments and a footer."""
    width = len(layout.names)
    cells = cells.with_columns(line=np.arange(len(cells)) + first_line + 1).filter(
        pl.any_horizontal(pl.exclude("line") != ""), ~pl.nth(0).str.contains(r"^#( |$)")
    )
    while len(cells) > 1 and _is_footer(cells.row(-1)[:width], layout):
        cells = cells[:-1]
    cells = cells.fill_null("")
    lines, too_long = cells["line"], cells[:, width] != ""
    if too_long.any() and len(layout.numeric) + len(layout.stamps) == width:
        raise FileProblem(
            f"has more than {width} values in line {lines.filter(too_long)[0]}. Repair that line."
            + (f" It {COMMAS}" if decimal is None else "")
        )
    if len(cells) > 1 and not cells[-1, layout.numeric[-1]] and cells[-1, layout.numeric[0]]:
        raise FileProblem(
            f"is truncated, or its columns differ in length: line {lines[-1]} lacks values. Copy "
            "the file again, or delete the incomplete lines."
        )

    def describe(index: int, row: int) -> str:
        found = repr(cells[row, index]) if cells[row, index] else "an empty cell"
        return (
            f"has {found} in line {lines[row]}, column {layout.names[index] or index + 1}. Put a "
            "finite number there, with the file's decimal mark and no thousands separator, or "
            "state that mark with decimal=; or select other channels; or, if the samples begin "
            "further down, pass skip_rows=."
        )

    columns = {}
    for index in sorted(layout.numeric + layout.stamps + layout.faulty):
        is_time, text = index in layout.stamps, cells.to_series(index)
        stated = options.decimal is not None
        values = parse_stamps(text) if is_time else parse_numbers(text, decimal, stated=stated)
        fault = partial(describe, index)
        columns[index] = Column(
            None, values.__getitem__, "s" * is_time, is_time=is_time, describe=fault
        )
    return columns


def _is_footer(cells: Sequence[str | None], layout: Layout) -> bool:
    """Tell a closing remark or a summary from a last row that is damaged."""
    if is_unit(layout.units[0], "time") and set(cells[1:]) == {""}:
        return True  # an oscilloscope's time axis can outlast its channels
    row = [cell or "" for cell in cells]
    in_words = re.search(r"[^\W\d]{2}", row[0]) and not re.match(r"#[A-Z/0]+[!?]", row[0])
    if not in_words or len(layout.names) == 1 or re.search(STAMP, row[0]):
        return False
    is_summary = 0 in layout.numeric and SUMMARY.fullmatch(row[0])
    has_samples = set(layout.numeric) & set(numeric_columns(row))
    return bool(0 in layout.stamps or is_summary or not has_samples)


def parse_stamps(stamps: pl.Series) -> np.ndarray:
    """Read the time of day alone, so that the order of day and month does not matter."""
    parts = stamps.str.extract_groups(STAMP).struct.unnest()
    hours, minutes, seconds, fraction = (
        pl.nth(0),
        *(pl.coalesce(pl.nth(i, i + 3)) for i in (1, 2, 3)),
    )
    total = (
        3600 * hours.cast(float).fill_null(0)
        + 60 * minutes.cast(float)
        + (seconds + "." + fraction.fill_null("0")).cast(float)
    )
    values = parts.select(total).to_series().to_numpy(writable=True)
    known = np.isfinite(values)
    values[known] = np.unwrap(values[known], period=3600 if parts[0, 0] is None else 12 * 3600)
    return values


def _check_commas(rows: list[Row], above: list[Row]) -> None:
    """Refuse whole numbers that look like the halves of decimal ones."""
    if not all(re.fullmatch(r"-?\d+(?:[eE][-+]?\d+)?", cell) for row in rows for cell in row):
        return
    width = len(rows[0])
    short_header = above and not numeric_columns(above[-1]) and width / 2 <= len(above[-1]) < width
    wholes, fractions = ([cell for row in rows for cell in row[start::2]] for start in (0, 1))
    padded = any(re.match(r"0\d|-0$", cell) for cell in wholes + fractions)
    signs = ["-" in "".join(half) for half in (wholes, fractions)]
    if short_header or padded or (width % 2 == 0 and len(rows) > 8 and signs == [True, False]):
        raise FileProblem(COMMAS)


def _check_last_number(tail: str, separator: str) -> None:
    """Notice a file cut off inside its last number, where numbers have a fixed form."""
    lines = tail.split("\n")[1:][-12:]
    if len(lines) < 12 or not tail[-1].isdigit():
        return
    endings = ("".join(row[-1:]) for row in _Rows(lines, separator))
    *forms, last = (re.sub(r"\d", "0", re.sub(r"^[-+]?\d*|[-+]", "", e)) for e in endings)
    if len(set(forms)) == 1 and len(last) < len(forms[0]):
        raise FileProblem(
            "is truncated inside its last number. Copy it again, or delete that line."
        )
