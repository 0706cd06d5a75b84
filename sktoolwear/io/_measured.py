"""Measure the sampling rate by a time column, and notice lost samples."""

import re

import numpy as np
from scipy.constants import micro, milli, nano

from ._columns import EVERYTHING, Column, FileProblem, Rate
from ._stated import MAX_BARE_STEP, seconds_per
from ._time_columns import mentions_time, name_and_unit, slopes_by_block
from ._units import is_unit

SECOND = np.timedelta64(1, "s")
# Seconds since 1970, from 2001 to 2039.
EPOCH = (1e9, 2.2e9)
# Today in the days of spreadsheets and of MATLAB, which look like seconds.
DAY_NUMBERS = [(36_000, 55_000), (730_000, 750_000)]
# A late stamp is jitter if the time makes up for it within this many ticks.
JITTER_TICKS = 50
# A stamp is late by more than this share of a tick. Only the latest ones are looked at.
LATE = 0.6
MAX_SUSPECTS = 100
MAX_DRIFT = 0.05
MAX_UNCERTAINTY = 0.01
CURE = (
    "Split or resample the recording; to take its samples as evenly spaced, pass "
    'time_column="ignore" and fs=.'
)


def measure_rates(times: list[Column], n_times: int, time_unit: str | None) -> list[Rate]:
    """Return the rates of the finest time columns that have a value for each sample."""
    loaded = {column: column.load(EVERYTHING) for column in times}
    n_ticks = {
        column: np.count_nonzero(values[1:] != values[:-1])
        for column, values in loaded.items()
        if len(values) == n_times and not np.isnan(values).all()
    }
    finest = [column for column, n in n_ticks.items() if 2 * n > max(n_ticks.values())]
    return [rate for column in finest if (rate := _rate_of(column, loaded[column], time_unit))]


def _rate_of(column: Column, values: np.ndarray, time_unit: str | None) -> Rate | None:
    first = column.checked(values)[0]
    name, unit = name_and_unit(column)
    named = column.is_time or mentions_time(name)
    if values.dtype.kind in "mM":
        values = (values - first) / SECOND
        unit = "s"
    elif values.dtype.kind in "iu":
        values = values.astype(int) - int(first)  # float64 cannot hold nanoseconds since 1970
    times = np.asarray(values, float)
    if time_unit and not (column.is_time and unit == "s"):  # dates and times have their own
        unit = time_unit

    step = np.ptp(times) / (len(times) - 1)
    factor = seconds_per(unit) if is_unit(unit, "time") else _unit_since_1970(float(first), step)
    assumed = not factor
    if assumed and unit:
        counts = re.fullmatch("(?i)samples?|points?|index", unit)
        if not counts and (named or is_unit(unit, "rate")):
            seconds_per(unit)  # refuses a spectrum, or an unknown unit
    elif assumed and _is_likely_seconds(column, step, named):
        factor = 1
    if not (factor or named) and (np.diff(times) < 0).any():
        return None  # a counter that wraps around

    step, error = _spacing(times * (factor or 1), f"its time column {column.name}".rstrip())
    if factor and error < MAX_UNCERTAINTY * step:
        return Rate.from_step(step, error, assumed)
    return None


def _unit_since_1970(first: float, step: float) -> float:
    """Return the seconds in the unit that makes `first` a date of our time, or 0 if none does."""
    earliest, latest = EPOCH
    for factor in 1, milli, micro, nano:
        if earliest < first * factor < latest and step * factor < 1.5:
            return factor
    return 0


def _is_likely_seconds(column: Column, step: float, named: bool) -> bool:
    """Tell whether a time column without a unit can be taken for seconds."""
    head = column.head
    in_days = any(low < head[0] < high for low, high in DAY_NUMBERS)
    if in_days or not (head % 1).any():
        return False
    if named:
        return step < 1
    # Oscilloscopes call their time X. Without a better name, steps of 0.1 are as likely the
    # milliseconds of 10 kHz as the seconds of 10 Hz.
    return column.name.lower() in ("", "x", "x-axis") and step < (1 + MAX_DRIFT) * MAX_BARE_STEP


def _spacing(times: np.ndarray, label: str) -> tuple[float, float]:
    """Return the mean step and its error, for times that may be rounded, jitter and drift."""
    steps = np.diff(times)
    if not (in_order := steps >= 0).all():
        sample = in_order.argmin() + 2
        raise FileProblem(
            f"has a gap: {label} is empty or does not rise at sample {sample}. {CURE}"
        )
    # Where rounding repeats a value, only its first sample tells the time: that is a tick. The
    # recording may begin in the middle of the first one.
    rows = np.flatnonzero(np.append(True, steps > 0))
    repeats = int(len(rows) < len(times))
    if len(rows) < 2 + repeats:
        return np.nan, np.nan
    ticks = times[rows] if repeats else times
    span = rows[-1] - rows[repeats]
    step = (ticks[-1] - ticks[repeats]) / span
    scatter = np.ptp((ticks - step * rows)[repeats:])
    if scatter > 0.25 * step:
        _check_gaps(ticks, rows, scatter, label)
    return step, (scatter + repeats * step) / span


def _check_gaps(ticks: np.ndarray, rows: np.ndarray, scatter: float, label: str) -> None:
    """Raise if the time jumps ahead for good, or changes its pace."""
    paces = slopes_by_block(ticks, rows)
    jumps = np.diff(ticks)
    step = np.quantile(paces, 0.5, method="lower")
    tick = max(step, np.quantile(jumps, 0.5, method="lower"))
    lag = ticks - step * rows
    excess = np.diff(lag)
    late = np.flatnonzero(excess > LATE * tick)
    for at in sorted(late[np.argsort(excess[late])[-MAX_SUSPECTS:]] + 1):
        before = lag[max(at - JITTER_TICKS, 0) : at]
        after = lag[at : at + JITTER_TICKS]
        # Times with a fixed number of digits get coarser as they grow.
        coarse = np.quantile(jumps[at - 1 : at + JITTER_TICKS], 0.25, method="lower")
        local_tick = max(tick, coarse) if len(after) == JITTER_TICKS else tick
        if after.min() - before.max() > local_tick / 2:
            raise FileProblem(
                f"has a gap in {label}, of {jumps[at - 1]:.3g} after sample {rows[at]}, where the "
                f"step is {step:.3g}. {CURE}"
            )
    # Many lost samples hide each other, but no short step ever makes up for them.
    lossy = len(late) and jumps.min() > LATE * tick
    if scatter > 3 * jumps.max() and (lossy or np.ptp(paces) > MAX_DRIFT * step):
        raise FileProblem(f"has gaps or a changing rate: {label} is not evenly spaced. {CURE}")
