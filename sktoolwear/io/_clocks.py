"""Tell the clocks and counters among a file's columns from its channels."""

import re
from dataclasses import replace

import numpy as np

from .._core.checks import find_channel
from ._columns import EVERYTHING, HEAD, Column, FileProblem, Options
from ._units import is_unit, split_unit, unit_factor

TIME_WORD = r"time|zeit|temps|tiempo|stamp|elapsed|x_value|время|时间|時間"
# These are never sensors, so a fault in them is reported.
TIME_NAME = re.compile(
    rf"(?:elapsed|relative|rel\.?|date)?[ _]?(?:{TIME_WORD}|seconds)(?: ?stamp)?", re.IGNORECASE
)
COUNTER_NAME = re.compile(r"unnamed: 0|index|samples?\W?(?:no|number|index)?\.?|no\.?|#|n", re.I)
HOUR_NAME = re.compile(r"|h[hr]?|hours?|std|stunden?", re.IGNORECASE)
# Fewer rising values than this may be a signal's.
MIN_RAMP = 16
N_BLOCKS = 8


def name_and_unit(column: Column) -> tuple[str, str]:
    """Return a column's bare name, and the unit in its header or beside it, or as its name."""
    name, unit = split_unit(column.name or "", "time")
    word = re.split(r"[\W_]+", name)[0]  # as in seconds_elapsed
    return name, column.unit or unit or (word if len(word) > 1 and is_unit(word, "time") else "")


def mentions_time(name: str | None) -> bool:
    """Tell whether a name makes it likely that a rising column is the time."""
    return re.search(rf"{TIME_WORD}|^t$", name or "", re.IGNORECASE) is not None


def split_off_clocks(columns: list[Column], options: Options) -> tuple[list[Column], list[Column]]:
    """Return the channels, and the clocks and counters whose spacing counts."""
    wanted = options.time_column
    if wanted is None:
        # Whoever gives the rate means to overrule the clock, and not to make a channel of it.
        overruled = options.fs is not None and options.channels is None
        return [c for c in columns if not (c.is_time or (overruled and says_time(c)))], []
    named = [c for i, c in enumerate(columns) if wanted in (i, c.name)][:1]
    if wanted not in ("auto", "ignore") and not named:
        raise FileProblem(f"has no time_column={wanted!r}: {[c.name for c in columns]}.")

    columns = _join_parts(columns)
    times = [c for c in columns if c in named or says_time(c)]
    others = [c for c in columns if c not in times]
    ramps = [c for c in others if _is_ramp(c)]
    if len(ramps) == len(columns):  # nothing is left that they could be the clock of
        ramps = []
    asked = [one for one in options.channels or [] if isinstance(one, str)]
    channels = [c for c in others if c not in ramps]
    channels += [c for c in ramps if any(find_channel(one, [c.name]) for one in asked)]
    if named:
        return channels, [replace(named[0], is_time=True)]
    leading = [c for c in ramps if c in columns[:2] and c not in channels]
    return channels, [] if wanted == "ignore" else times or leading


def is_clock(column: Column) -> bool:
    """Tell whether a column is a clock or a counter."""
    return says_time(column) or _is_ramp(column)


def says_time(column: Column) -> bool:
    """Tell whether a column's type, name or unit says time, and its values do not deny it."""
    name, unit = name_and_unit(column)
    if column.is_time or TIME_NAME.fullmatch(name):
        return True
    # T may as well be a torque or a temperature.
    if not (is_unit(unit, "time") or (mentions_time(name) and (len(name) > 1 or not unit))):
        return False
    steps = np.diff(column.head.astype(float))
    return bool((steps > 0).sum() > 20 * (steps < 0).sum())


def rises_steadily(values: np.ndarray) -> bool:
    """Tell whether values gain about as much in every stretch, a gap or a restart aside."""
    if len(values) < MIN_RAMP or (values[1:] < values[:-1]).sum() > 1:
        return False
    marks = np.linspace(0, len(values) - 1, N_BLOCKS + 1).astype(int)
    slopes = np.diff(values[marks].astype(float)) / np.diff(marks)
    usual = np.median(slopes)
    return bool(usual > 0 and (abs(slopes / usual - 1) < 0.25).sum() >= N_BLOCKS - 2)


def _is_ramp(column: Column) -> bool:
    head = column.head
    n_rises = np.count_nonzero(head[1:] > head[:-1])
    if n_rises <= 4 * np.count_nonzero(head[1:] < head[:-1]):
        return False
    counts = (np.diff(head.astype(float)) == 1).mean() > 0.9  # it may also wrap around
    if len(head) < MIN_RAMP:
        return bool(counts and COUNTER_NAME.fullmatch(column.name or ""))
    return bool(counts) or rises_steadily(column.load(EVERYTHING))


def _join_parts(columns: list[Column]) -> list[Column]:
    """Make one clock of hours, minutes and seconds, or of whole seconds and their fraction."""
    for first, column in enumerate(columns[:-1]):
        parts = columns[first : first + 4]
        head = column.head
        if head.dtype.kind not in "iuf" or not len(head) or not float(head[0]).is_integer():
            continue
        if not (_compound(parts, HEAD) and (found := _compound(parts, EVERYTHING))):
            continue
        seconds, n_parts = found
        if column.name or rises_steadily(seconds) or (n_parts == 3 and _ticks(seconds)):
            date = columns[max(first - 3, 0) : first]
            dated = len(date) == 3 and _is_date([part.head for part in date])
            clock = Column(column.name, seconds.__getitem__, "s", is_time=True)
            return [*columns[: first - 3 * dated], clock, *columns[first + n_parts :]]
    return columns


def _compound(parts: list[Column], rows: slice) -> tuple[np.ndarray, int] | None:
    """Return the seconds that the first of `parts` add up to, and how many of them do."""
    first, *others = parts
    values = first.load(rows)
    seconds, n_parts = values.astype(float), 1
    if len(others) > 1 and HOUR_NAME.fullmatch(first.name or "") and 0 <= values[0] < 24:
        minutes, rest = (part.load(rows).astype(float) for part in others[:2])
        if not (len(values) == len(minutes) == len(rest) and _is_whole(minutes, 59)):
            return None
        if not (_is_whole(seconds, 23) and 0 <= rest.min() <= rest.max() < 61):
            return None
        if not (first.name or seconds.any() or minutes.any()):  # dead channels, not midnight
            return None
        seconds, n_parts = np.unwrap(3600 * seconds + 60 * minutes + rest, period=86_400), 3
        if (np.diff(seconds) < 0).mean() > 0.01:
            return None
    elif not (_is_whole(seconds, np.inf) and says_time(first)):
        return None
    if len(parts) > n_parts:
        fraction = _fraction(parts[n_parts], rows, seconds, expected=n_parts == 3)
        if fraction is not None:
            return seconds + fraction, n_parts + 1
    return (seconds, 3) if n_parts == 3 and (first.name or seconds[-1] > seconds[0]) else None


def _fraction(
    column: Column, rows: slice, seconds: np.ndarray, expected: bool
) -> np.ndarray | None:
    """Return a column of milli-, micro- or nanoseconds, if it starts again with every second."""
    values, unit = column.load(rows).astype(float), name_and_unit(column)[1]
    if len(values) != len(seconds) or not _is_whole(values, 1e9):
        return None
    steps, within = np.diff(values), np.diff(seconds) == 0
    if (steps[within] < 0).any() or (steps[~within] > 0).any():
        return None
    if is_unit(unit, "time"):
        return values * unit_factor(unit, "time")
    counts = (steps > 0).any() and (expected or (steps < 0).any())
    return values / next(s for s in (1e3, 1e6, 1e9) if values.max() <= s) if counts else None


def _is_whole(values: np.ndarray, limit: float) -> bool:
    return bool(0 <= values.min() <= values.max() <= limit and (values == np.floor(values)).all())


def _ticks(seconds: np.ndarray) -> bool:
    steps = np.diff(seconds)
    return bool(np.isin(steps, (0, 1)).all() and steps.sum() > 2)


def _is_date(parts: list[np.ndarray]) -> bool:
    *day_and_month, year = sorted(float(part[0]) for part in parts)
    steady = all(np.count_nonzero(np.diff(part)) <= 1 for part in parts)
    return steady and 1970 <= year < 2100 and all(1 <= one <= 31 for one in day_and_month)
