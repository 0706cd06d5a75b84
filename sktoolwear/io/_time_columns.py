"""Tell a file's time columns, which include its counters, from its channels."""

import re
from dataclasses import replace

import numpy as np
from scipy.constants import day, giga, hour, kilo, mega, minute

from .._core.checks import find_channel
from ._columns import EVERYTHING, HEAD, Column, FileProblem, Options
from ._units import is_unit, split_unit, unit_factor

TIME_WORD = r"time|zeit|temps|tiempo|stamp|elapsed|x_value|время|时间|時間"
# These are never sensors, so a fault in them is reported.
TIME_NAME = re.compile(
    rf"(?i)(?:elapsed|relative|rel\.?|date)?[ _]?(?:{TIME_WORD}|seconds)(?: ?stamp)?"
)
COUNTER_NAME = re.compile(r"(?i)unnamed: 0|index|samples?\W?(?:no|number|index)?\.?|no\.?|#|n")
HOUR_NAME = re.compile(r"(?i)|h[hr]?|hours?|std|stunden?")
# Fewer rising values than this may be a signal's.
MIN_RAMP = 16
N_BLOCKS = 8
YEARS = range(1970, 2100)
MAX_DAY = 31


def name_and_unit(column: Column) -> tuple[str, str]:
    """Return a column's bare name, and the unit in its header or beside it, or as its name."""
    name, unit = split_unit(column.name, "time")
    word = re.split(r"[\W_]+", name)[0]  # as in seconds_elapsed
    unit_as_name = word if len(word) > 1 and is_unit(word, "time") else ""
    return name, column.unit or unit or unit_as_name


def mentions_time(name: str) -> bool:
    """Tell whether a name makes it likely that a rising column is the time."""
    return bool(re.search(rf"(?i){TIME_WORD}|^t$", name))


def split_off_times(columns: list[Column], options: Options) -> tuple[list[Column], list[Column]]:
    """Return the channels, and the time columns whose spacing counts."""
    wanted = options.time_column
    if wanted is None:
        # Whoever gives the rate means to overrule the time, and not to make a channel of it.
        overruled = options.fs and options.channels is None
        return [c for c in columns if not (c.is_time or (overruled and _says_time(c)))], []
    named = [c for i, c in enumerate(columns) if wanted in (i, c.name)][:1]
    if wanted not in ("auto", "ignore") and not named:
        raise FileProblem(f"has no time_column={wanted!r}: {[c.name for c in columns]}.")

    columns = _join_parts(columns)
    times = [c for c in columns if c in named or _says_time(c)]
    others = [c for c in columns if c not in times]
    ramps = list(filter(_is_ramp, others))
    if ramps == columns:  # nothing is left that they could be the time of
        ramps = []
    asked = options.channel_names
    channels = [c for c in others if c not in ramps]
    channels += [c for c in ramps if any(find_channel(name, [c.name]) for name in asked)]
    if named:
        return channels, [replace(named[0], is_time=True)]
    if wanted == "ignore":
        return channels, []
    # A ramp further right is more likely a position than the time.
    return channels, times or [c for c in columns[:2] if c not in channels]


def is_time_column(column: Column) -> bool:
    """Tell whether a column holds times or counts the samples."""
    return _says_time(column) or _is_ramp(column)


def slopes_by_block(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return how much `values`, which stand in `rows`, gain per row in each of a few stretches."""
    marks = np.unique(np.linspace(0, len(values) - 1, N_BLOCKS + 1, dtype=int))
    return np.diff(values[marks].astype(float)) / np.diff(rows[marks])


def _says_time(column: Column) -> bool:
    """Tell whether a column's type, name or unit says time, and its values do not deny it."""
    name, unit = name_and_unit(column)
    if column.is_time or TIME_NAME.fullmatch(name):
        return True
    # With a unit, T may as well be a torque or a temperature.
    by_name = mentions_time(name) and (len(name) > 1 or not unit)
    return (by_name or is_unit(unit, "time")) and _rises_outnumber_falls(column.head, 20)


def _is_ramp(column: Column) -> bool:
    """Tell whether a column counts the samples or rises steadily, whatever it is called."""
    head = column.head
    if not _rises_outnumber_falls(head, 4):  # spares loading the rest
        return False
    counts = np.mean(np.diff(head.astype(float)) == 1) > 0.9  # it may also wrap around
    if len(head) < MIN_RAMP:
        return bool(counts and COUNTER_NAME.fullmatch(column.name))
    return bool(counts) or _rises_steadily(column.load(EVERYTHING))


def _rises_outnumber_falls(values: np.ndarray, factor: int) -> bool:
    earlier = values[:-1]
    later = values[1:]
    return bool(np.count_nonzero(later > earlier) > factor * np.count_nonzero(later < earlier))


def _rises_steadily(values: np.ndarray) -> bool:
    """Tell whether values gain about as much in every stretch, a gap or a restart aside."""
    if len(values) < MIN_RAMP or np.count_nonzero(values[1:] < values[:-1]) > 1:
        return False
    slopes = slopes_by_block(values, np.arange(len(values)))
    usual = np.median(slopes)
    return bool(np.sum(abs(slopes - usual) < 0.25 * usual) >= N_BLOCKS - 2)


def _join_parts(columns: list[Column]) -> list[Column]:
    """Make one column of hours, minutes and seconds, or of whole seconds and their fraction."""
    for start, first in enumerate(columns[:-1]):
        parts = columns[start:]
        # The heads rule most columns out before they are loaded.
        found = _add_up(parts, HEAD) and _add_up(parts, EVERYTHING)
        if not found:
            continue
        seconds, after = found
        steps = np.diff(seconds)
        ticks = np.isin(steps, (0, 1)).all() and steps.sum() > 2
        if first.name or ticks or _rises_steadily(seconds):
            joined = Column(first.name, seconds.__getitem__, "s", is_time=True)
            return [*_without_date(columns[:start]), joined, *after]
    return columns


def _add_up(parts: list[Column], rows: slice) -> tuple[np.ndarray, list[Column]] | None:
    """Return the seconds that several of the first `parts` add up to, and the other parts."""
    first, *after = parts
    if not _is_whole(first.head[:1], np.inf):
        return None
    seconds = None
    if len(after) > 1 and HOUR_NAME.fullmatch(first.name):
        seconds = _time_of_day(first, after[0], after[1], rows)
    is_time_of_day = seconds is not None
    if seconds is not None:
        after = after[2:]
    elif _says_time(first):
        seconds = first.load(rows)
    else:
        return None
    fraction = _fraction(after[0], rows, seconds, expected=is_time_of_day) if after else None
    if fraction is not None:
        return seconds + fraction, after[1:]
    # Without names, three constant columns are likelier idle channels.
    advances = first.name or seconds[-1] > seconds[0]
    return (seconds, after) if is_time_of_day and advances else None


def _time_of_day(hours: Column, minutes: Column, seconds: Column, rows: slice) -> np.ndarray | None:
    """Return the seconds since the first midnight, if three columns can be the time of day."""
    h, m, s = (part.load(rows).astype(float) for part in (hours, minutes, seconds))
    in_range = _is_whole(h, day / hour) and _is_whole(m, minute) and _is_whole(s // 1, minute + 1)
    is_dead = not (hours.name or h.any() or m.any())  # likelier than midnight
    if not (len(h) == len(m) == len(s) and in_range) or is_dead:
        return None
    total = np.unwrap(hour * h + minute * m + s, period=day)
    return None if np.mean(np.diff(total) < 0) > 0.01 else total


def _fraction(
    column: Column, rows: slice, seconds: np.ndarray, expected: bool
) -> np.ndarray | None:
    """Return a column of milli-, micro- or nanoseconds, if it starts again with every second."""
    values = column.load(rows).astype(float)
    if len(values) != len(seconds) or not (_is_whole(seconds, np.inf) and _is_whole(values, giga)):
        return None
    steps = np.diff(values)
    rises = steps > 0
    falls = steps < 0
    if np.where(np.diff(seconds), rises, falls).any():
        return None
    _, unit = name_and_unit(column)
    if is_unit(unit, "time"):
        return values * unit_factor(unit, "time")
    if rises.any() and (expected or falls.any()):
        return values / next(size for size in (kilo, mega, giga) if values.max() <= size)
    return None


def _without_date(columns: list[Column]) -> list[Column]:
    """Leave out the last three columns if they are a year, a month and a day, in any order."""
    heads = [column.head for column in columns[-3:] if not column.is_time]
    # The date may change once, at midnight.
    match sorted(x[0] for x in heads if np.count_nonzero(np.diff(x)) <= 1):
        case [least, middle, year] if least > 0 and middle <= MAX_DAY and year in YEARS:
            return columns[: -len(heads)]
    return columns


def _is_whole(values: np.ndarray, limit: float) -> bool:
    """Tell whether all values are whole numbers from zero up to below `limit`."""
    is_numeric = len(values) > 0 and values.dtype.kind in "iuf"
    return is_numeric and 0 <= values.min() <= values.max() < limit and not (values % 1).any()
