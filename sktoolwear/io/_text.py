"""Read delimited text and workbooks as they are really saved."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from mmap import ACCESS_READ, mmap
from operator import gt
from pathlib import Path

import numpy as np
import polars as pl

from ._columns import EVERYTHING, Column, FileProblem, Options, choose
from ._layout import Layout, find_layout, is_footer, numeric_columns, padded
from ._lines import COMMAS, check_last_number, find_text_layout
from ._stated import rate_in_lines
from ._table import decode, parse_numbers, parse_stamps, read_sheets, trimmed

# The layout is looked for in this many bytes of text, or rows of a sheet.
HEAD_BYTES = 2**15
HEAD_ROWS = 1000
# A sheet of settings has fewer rows of numbers than this.
MIN_SHEET_ROWS = 50
# A table with more columns than this, and than rows, has a row for each channel.
MAX_CHANNELS = 128


def read_text(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Find the layout in the head of a file, then read its numbers, dates and times."""
    file = open_files.enter_context(path.open("rb"))
    data = open_files.enter_context(mmap(file.fileno(), 0, access=ACCESS_READ))
    head = data.read(HEAD_BYTES) + data.readline()
    is_utf16 = b"\0" in head  # whose lines do not end with the byte of their line feed
    if is_utf16 or options.skip_rows:
        head += data.read()
    lines = decode(head, options.encoding).split("\n")
    layout = find_text_layout(lines[options.skip_rows :][:HEAD_BYTES], options)
    check_last_number(data, layout.separator)
    preamble = lines[options.skip_rows : layout.first_line]

    # Polars counts lines by their line feeds alone.
    if not is_utf16 and head.count(b"\n") + 1 == len(lines):
        arrays = _parse_complete_rows(path, data, layout)
        if arrays:
            return _as_columns(arrays, layout, preamble, options)
    if len(head) < len(data):
        lines = decode(data[:], options.encoding).split("\n")
    return _parse_cells(_split_cells(lines, layout), layout, preamble, options)


def read_workbook(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read the only sheet of samples, or the one that `variable` names."""
    sheets = {}
    sizes = {}
    for name, grid in read_sheets(path).items():
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in grid]
        sheets[name] = list(map(trimmed, rows[options.skip_rows :]))
        sizes[name] = sum(map(bool, map(numeric_columns, sheets[name])))
    few = min(MIN_SHEET_ROWS, max(sizes.values()) // 2) if options.variable is None else 0
    candidates = [name for name, size in sizes.items() if size and size >= few]
    rows = sheets[choose(candidates, options.variable, "sheet")]

    layout = find_layout(rows, list(filter(None, rows[:HEAD_ROWS])), "\t", options)
    body = [padded(row, layout.width + 1) for row in rows[len(layout.above) :]]
    preamble = list(map("\t".join, layout.above))
    return _parse_cells(pl.DataFrame(body, orient="row"), layout, preamble, options)


def _parse_complete_rows(path: Path, data: mmap, layout: Layout) -> dict[int, np.ndarray]:
    """Parse a file that has a number in every cell, at full speed. Return nothing for any other."""
    if layout.separator == " " or len(layout.numeric) < layout.width:
        return {}
    decimal_comma = layout.decimal == ","
    data.seek(0)
    for _ in range(layout.first_line):
        data.readline()
    if decimal_comma and data.find(b".") >= 0:
        return {}  # Polars would take the thousands of 1.200 for decimals
    try:
        table = pl.read_csv(
            path,
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.first_line,
            schema={str(i): _float_type(layout, i) for i in layout.numeric},
            decimal_comma=decimal_comma,
            quote_char=None,
            glob=False,
        )
    except (pl.exceptions.PolarsError, ValueError):
        return {}
    arrays = [column.to_numpy() for column in table]  # an empty cell becomes NaN
    return dict(enumerate(arrays)) if all(np.isfinite(x).all() for x in arrays) else {}


def _float_type(layout: Layout, column: int) -> type[pl.DataType]:
    """Return float32, which is faster, unless the column may be a time and need more digits."""
    values = [float(row[column].replace(",", ".")) for row in layout.typical]
    n_falls = sum(map(gt, values, values[1:]))
    return pl.Float32 if n_falls > 2 else pl.Float64


def _split_cells(text: list[str], layout: Layout) -> pl.DataFrame:
    """Return the table's columns as text, and one of whatever else the lines hold."""
    lines = pl.Series(text[layout.first_line :])
    separator = layout.separator
    if separator == " ":
        lines = lines.str.strip_chars().str.replace_all(r"\s+", " ")
    elif separator == ",":
        # A quoted comma is a decimal mark or part of a date: keep it from the split.
        lines = lines.str.replace_all(r'((?:^|,) *"[^",]+),([^",]+")', "${1}\0${2}")
    fields = lines.str.splitn(separator, layout.width + 1).struct.unnest()
    return fields.select(pl.all().str.strip_chars(' \t"\x1a' + separator).str.replace("\0", ","))


def _parse_cells(
    cells: pl.DataFrame, layout: Layout, preamble: list[str], options: Options
) -> list[Column]:
    """Return the columns of numbers and times, without blank lines, comments and a footer."""
    width = layout.width
    is_filled = pl.any_horizontal(pl.exclude("line") != "")
    is_comment = pl.first().str.contains(r"^#( |$)")
    cells = cells.with_columns(line=pl.int_range(pl.len()) + layout.first_line + 1)
    cells = cells.filter(is_filled, ~is_comment)
    while len(cells) > 1 and is_footer(cells.row(-1)[:width], layout):
        cells = cells[:-1]
    cells = cells.fill_null("")
    lines = cells["line"]

    too_long = lines.filter(cells[:, width] != "")
    if len(too_long) and len(layout.numeric + layout.stamps) == width:
        raise FileProblem(
            f"has more than {width} values in line {too_long[0]}. Repair that line."
            + ("" if layout.decimal else f" It {COMMAS}")
        )
    last_row = cells.row(-1)
    if last_row[layout.numeric[0]] and not last_row[layout.numeric[-1]]:
        raise FileProblem(
            f"is truncated, or its columns differ in length: line {lines[-1]} lacks values. Copy "
            "the file again, or delete the incomplete lines."
        )

    def describe(column: int, row: int) -> str:
        cell = cells[row, column]
        return (
            f"has {repr(cell) if cell else 'an empty cell'} in line {lines[row]}, column "
            f"{layout.names[column] or column + 1}. Put a finite number there, with the file's "
            "decimal mark and no thousands separator, or state that mark with decimal=; or select "
            "other channels; or, if the samples begin further down, pass skip_rows=."
        )

    arrays = {i: parse_stamps(cells[:, i]) for i in layout.stamps}
    for i in layout.numeric + layout.faulty:
        arrays[i] = parse_numbers(cells[:, i], layout.decimal, stated=bool(options.decimal))
    return _as_columns(arrays, layout, preamble, options, describe)


def _as_columns(
    arrays: dict[int, np.ndarray],
    layout: Layout,
    preamble: list[str],
    options: Options,
    describe: Callable | None = None,
) -> list[Column]:
    """Give the values their names and units, and the rate that the preamble states."""
    statements = preamble + layout.statements
    rate = rate_in_lines(statements, options.time_unit, layout.decimal, bool(options.decimal))
    columns = [
        Column(
            layout.names[i],
            values.__getitem__,
            unit="s" if i in layout.stamps else layout.units[i],
            rate=rate,
            is_time=i in layout.stamps,
            describe=describe and partial(describe, i),
        )
        for i, values in sorted(arrays.items())
    ]
    if len(columns) > max(MAX_CHANNELS, len(columns[0].load(EVERYTHING))) and not any(layout.names):
        rows = np.column_stack([c.checked(c.load(EVERYTHING)) for c in columns])
        return [Column("", row.__getitem__, rate=rate) for row in rows]
    return columns
