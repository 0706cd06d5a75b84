"""Read the sampling rate from a clock, and notice lost samples."""

import re
from typing import NoReturn

import numpy as np

from ._clocks import N_BLOCKS, mentions_time, name_and_unit
from ._columns import EVERYTHING, Column, FileProblem, Rate
from ._stated import MAX_BARE_STEP, seconds_per
from ._units import is_unit

# Seconds since 1970, from 2001 to 2039.
EPOCH = (1e9, 2.2e9)
# Today in the days of spreadsheets and of MATLAB, which look like seconds.
DAY_NUMBERS = [(36_000, 55_000), (730_000, 750_000)]
# A late stamp is jitter if the clock makes up for it within this many ticks.
JITTER_TICKS = 50
MAX_DRIFT = 0.05
MAX_UNCERTAINTY = 0.01


def rates_of(clocks: list[Column], n_times: int, time_unit: str | None) -> list[Rate]:
    """Return the rates of the finest clocks that have a value for each sample."""
    loaded = {clock: clock.load(EVERYTHING) for clock in clocks}
    n_ticks = {
        clock: np.count_nonzero(values[1:] != values[:-1])
        for clock, values in loaded.items()
        if len(values) == n_times and (values == values).any()
    }
    finest = [clock for clock, n in n_ticks.items() if 2 * n > max(n_ticks.values())]
    return [rate for clock in finest if (rate := _rate_of(clock, loaded[clock], time_unit))]


def _rate_of(clock: Column, values: np.ndarray, time_unit: str | None) -> Rate | None:
    clock.checked(values)
    if values.dtype.kind in "mM":
        times = (values - values[0]) / np.timedelta64(1, "s")
        factor, assumed = 1.0, False
    else:
        # Integers first lose their start: float64 cannot hold nanoseconds since 1970.
        start = values[0] if values.dtype.kind in "iu" else 0
        times = (values.astype(int if start else float) - np.asarray(start, int)).astype(float)
        usual = (times.max() - times.min()) / (len(times) - 1)
        factor, assumed = _unit_of(clock, float(values[0]), usual, time_unit)
    name = name_and_unit(clock)[0]
    if not (factor or clock.is_time or mentions_time(name)) and (np.diff(times) < 0).any():
        return None  # a counter that wraps around
    step, error = _spacing(times * (factor or 1), f"its time column {clock.name or ''}".rstrip())
    if not factor or not error < MAX_UNCERTAINTY * step:
        return None
    return Rate.from_step(step, error, assumed)


def _unit_of(clock: Column, first: float, step: float, time_unit: str | None) -> tuple[float, bool]:
    """Return the seconds in one unit of a clock, 0 if unknown, and whether that is assumed."""
    name, unit = name_and_unit(clock)
    if time_unit and not (clock.is_time and unit == "s"):  # dates and times have their own
        return seconds_per(time_unit), False
    if is_unit(unit, "time"):
        return seconds_per(unit), False
    for factor in (1, 1e-3, 1e-6, 1e-9):
        if EPOCH[0] < first * factor < EPOCH[1] and step * factor < 1.5:
            return factor, False
    named = clock.is_time or mentions_time(name)
    counts = re.fullmatch("samples?|points?|index", unit, re.IGNORECASE)
    if unit and not counts and (named or is_unit(unit, "rate")):
        seconds_per(unit)  # raises
    in_days = any(low < first < high for low, high in DAY_NUMBERS)
    # Oscilloscopes call their time X.
    likely = (named or name.lower() in ("", "x", "x-axis")) and not unit and not in_days
    whole = (clock.head % 1 == 0).all()
    # Without a name, steps of 0.1 are as likely the milliseconds of 10 kHz as the seconds of 10 Hz.
    longest = 1 if named else (1 + MAX_DRIFT) * MAX_BARE_STEP
    return float(likely and step < longest and not whole), True


def _spacing(times: np.ndarray, label: str) -> tuple[float, float]:
    """Return the mean step and its error, for times that may be rounded, jitter and drift."""
    steps = np.diff(times)
    if not (steps >= 0).all():
        row = int(np.argmin(steps >= 0)) + 2
        _refuse(f"has a gap: {label} is empty or does not rise at sample {row}")
    # Where rounding repeats a value, only its first sample tells the time.
    rows = np.flatnonzero(np.append(True, steps > 0))
    repeats = len(rows) < len(times)
    if len(rows) < 2 + repeats:
        return np.nan, np.nan
    ticks = times[rows] if repeats else times
    step = (ticks[-1] - ticks[int(repeats)]) / (rows[-1] - rows[int(repeats)])
    scatter = np.ptp((ticks - step * rows)[int(repeats) :])
    if scatter > 0.25 * step:
        _check_gaps(ticks, rows, scatter, label)
    return step, (scatter + repeats * step) / (rows[-1] - rows[int(repeats)])


def _check_gaps(ticks: np.ndarray, rows: np.ndarray, scatter: float, label: str) -> None:
    """Raise if the clock jumps ahead for good, or changes its pace."""
    marks = np.unique(np.linspace(0, len(rows) - 1, N_BLOCKS + 1).astype(int))
    paces = np.diff(ticks[marks]) / np.diff(rows[marks])
    jumps, step = np.diff(ticks), np.quantile(paces, 0.5, method="lower")
    tick = max(step, np.quantile(jumps, 0.5, method="lower"))
    lag = ticks - step * rows
    excess = np.diff(lag)
    late = np.flatnonzero(excess > 0.6 * tick)
    for at in sorted(late[np.argsort(excess[late])[-100:]] + 1):
        before, after = lag[max(at - JITTER_TICKS, 0) : at], lag[at : at + JITTER_TICKS]
        # Times with a fixed number of digits get coarser as they grow.
        coarse = np.quantile(jumps[at - 1 : at + JITTER_TICKS], 0.25, method="lower")
        coarse = coarse if len(after) == JITTER_TICKS else 0
        if after.min() - before.max() > 0.5 * max(tick, coarse):
            _refuse(
                f"has a gap in {label}, of {jumps[at - 1]:.3g} after sample {rows[at]}, where the "
                f"step is {step:.3g}"
            )
    # Many lost samples hide each other, but no short step ever makes up for them.
    lossy = len(late) > 0 and jumps.min() > 0.6 * tick
    if scatter > 3 * jumps.max() and (lossy or np.ptp(paces) > MAX_DRIFT * step):
        _refuse(f"has gaps or a changing rate: {label} is not evenly spaced")


def _refuse(problem: str) -> NoReturn:
    raise FileProblem(
        f"{problem}. Split or resample the recording; to take its samples as evenly spaced, pass "
        'time_column="ignore" and fs=.'
    )
