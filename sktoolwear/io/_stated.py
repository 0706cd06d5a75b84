"""Read the sampling rate that a file states in words, attributes or scalars."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._columns import FileProblem, Rate
from ._table import EITHER_MARK, parse_numbers
from ._units import is_unit, split_unit, unit_factor

RATE = r"""
      f_?s | sr | srate
    | (?: samp(?:le|ling)? | scan | update | acquisition | abtast | mess )
      [ _]? (?: rate | freq[a-z]* )
"""
STEP = r"""
      dt | delta[ _]?[tx] | (?: x[ _]? )? inc(?:rement)? | hresolution | time[ _]?step
    | sampl\w+ [ _]? period
    | (?: sampl\w+ | time | t | abtast )? [ _]? intervall?
"""
RATE_NAME = re.compile(RATE, re.IGNORECASE | re.VERBOSE)
ANY_NAME = re.compile(f"{RATE} | {STEP} | rate", RATE_NAME.flags)
STATEMENT = re.compile(
    rf"""
    (?: (?: ^ | [,;\t(] ) \W*                            # at the start of a cell,
      | (?<!max[ ]) (?<!maximum[ ]) \b (?=sampl)         # or "Actual sampling rate"
    )
    (?P<name> {ANY_NAME.pattern} )
    (?P<label> [ ]? [(\[] [^)\]]* [)\]]                  # " (Hz)"
      | (?: [ ]in[ ] | [_ /] ) [^\W\d] [\w/]*            # " in kHz" or "_ms"
    )?
    (?P<gap> [\s"',;|:=]+ )
    (?P<number> \+? \d+ (?: [ '] \d\d\d \b )* (?: [.,] \d+ )* (?: e [-+]? \d+ )? )
    (?: (?P<apart> ["',;\t]+ ) | [ ]* )
    (?P<unit> [^\W\d] [\w/]*+ (?! [ ]? [:=] ) )?         # a word, unless it names the next value
    """,
    RATE_NAME.flags,
)
# A bare step below this is in seconds: in milliseconds it would mean more than 100 kHz.
MAX_BARE_STEP = 0.01


def rate_of_step(step: float, unit: str, time_unit: str | None, error: float = 0.0) -> Rate | None:
    """Return the rate of a stated step. One second is what LabVIEW writes where it knows none."""
    factor = seconds_per(time_unit or unit)
    if not step > 0 or (step == factor == 1 and not time_unit):
        return None
    return Rate.from_step(step * factor, error * factor)


def rate_of_labview_step(step: float, time_unit: str | None) -> Rate | None:
    """Allow for LabVIEW's rounding to six decimals, unless it wrote an exponent."""
    return rate_of_step(step, "s", time_unit, 5e-7 * (round(step, 6) == step))


def seconds_per(unit: str) -> float:
    """Return the size of the unit of a file's time axis."""
    if is_unit(unit, "rate"):
        raise FileProblem(f"holds a spectrum over {unit}, not a signal. Export the samples.")
    try:
        return unit_factor(unit, "time")
    except ValueError as error:
        raise FileProblem(
            f"gives its time in an unknown unit: {error}. State it with time_unit=."
        ) from None


def rate_in_attributes(attributes: Mapping[str, Any], time_unit: str | None) -> Rate | None:
    """Return the rate that named values state, such as ``fs=2000`` or ``dt_ms="0.5"``."""
    rates = []
    for key in attributes:
        name, unit = split_unit(key)
        if ANY_NAME.fullmatch(name):
            values = np.ravel(attributes[key])
            if values.size == 1 and values.dtype.kind in "iuf":
                rates.append(_rate(name, float(values[0]), unit, time_unit))
            elif values.size == 1:
                text = values.astype(str)[0]
                rates.append(rate_in_lines([f"{key}: {text}"], time_unit))
    return _agreed(rates)


def rate_in_lines(
    lines: Iterable[str], time_unit: str | None, decimal: str | None = None, stated: bool = False
) -> Rate | None:
    """Return the rate that a preamble states, such as ``Rate (Hz):,2500`` or ``dt = 2 ms``."""
    rates = []
    for match in filter(None, (STATEMENT.search(x.replace(" per sec", "/sec")) for x in lines)):
        label = re.sub(r"^(?: in )?[\W_]*|[)\]]$", "", match["label"] or "")
        trailing = match["unit"] or ""
        if match["apart"] and not is_unit(trailing):
            trailing = ""  # the next cell is about something else
        unit = trailing if is_unit(trailing) else label or trailing
        unit = "kHz" if trailing == "k" else unit
        number = re.sub("[ ']", "", match["number"])
        if re.search(r",\s*$", match["gap"]):  # commas separate this line's cells
            number = number.partition(",")[0]
        value = float(parse_numbers([number], decimal, stated=stated)[0])
        if np.isnan(value) or (decimal is None and re.match(EITHER_MARK, number)):
            raise FileProblem(
                f"states the sampling rate {number!r}, where the mark may be a decimal or a "
                "thousands separator. State the decimal mark with decimal=."
            )
        rates.append(_rate(match["name"], value, unit, time_unit))
    return _agreed(rates)


def _rate(name: str, value: float, unit: str, time_unit: str | None) -> Rate | None:
    """Go by the unit first: loggers call an interval of 10 ms their sampling rate."""
    is_rate = RATE_NAME.fullmatch(name)
    if name == "Delta_X" and not unit:
        return rate_of_labview_step(value, time_unit)
    if not 0 < value < np.inf:
        return None
    if is_unit(unit, "rate") or (is_rate and not unit):
        return Rate(value * unit_factor(unit or "Hz", "rate"))
    if not is_unit(unit, "time"):
        if is_rate and len(name) > 2 and " " not in unit:  # FS is also full scale
            raise FileProblem(
                f"states {name} in the unknown unit {unit!r}. Write it in Hz; in text, you can "
                "also pass skip_rows= and fs=."
            )
        if unit or name.lower() == "rate":  # a bare rate may be the shaft's
            return None
        if not time_unit:
            return Rate.from_step(value, assumed=True) if value < MAX_BARE_STEP else None
    return Rate.from_step(value * seconds_per(unit or time_unit or "s"))


def _agreed(found: list[Rate | None]) -> Rate | None:
    """Return the rate of the best statements, unless they differ, as those of two sensors do."""
    rates = [rate for rate in found if rate]
    rates = [rate for rate in rates if not rate.assumed] or rates
    return rates[0] if rates and all(rates[0].agrees_with(rate) for rate in rates) else None
