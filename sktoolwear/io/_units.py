"""The units that headers, attributes and options may state."""

import re
from functools import lru_cache

from scipy.constants import day, giga, hour, kilo, mega, micro, milli, minute, nano, pico

# For each quantity, the spellings of a unit and its size in seconds, millimetres or hertz.
SPELLINGS = {
    "time": {
        "ps picosecond": pico,
        "ns nsec nanosecond nanos": nano,
        "us usec microsecond mikrosekunde micros": micro,
        "ms msec millisec millisecond millisekunde millis мс": milli,
        "s sec second sek sekunde seconde segundo secondi сек 秒": 1.0,
        "min minute minuto мин": minute,
        "h hr hour std stunde": hour,
        "d day": day,
    },
    "length": {
        "nm nanometer nanometre": micro,
        "um micron micrometer micrometre mikrometer мкм": milli,
        "mm millimeter millimetre мм": 1.0,
        "cm centimeter centimetre": 10.0,
        "m meter metre": kilo,
        "mil thou": 0.0254,
        'in inch inches zoll "': 25.4,
    },
    "rate": {
        "hz hertz 1/s s/s sa/s sps sample/s samples/s samples/sec samples/second гц": 1.0,
        "khz kilohertz ks/s ksa/s ksps кгц": kilo,
        "mhz megahertz ms/s msa/s msps": mega,
        "ghz gigahertz gs/s gsa/s gsps": giga,
    },
}
UNITS = {
    quantity: {word: size for words, size in units.items() for word in words.split()}
    for quantity, units in SPELLINGS.items()
}
N_CACHED = 1024
# "0.01 mm", "x10 µm" or "1/100 mm"
MULTIPLE = re.compile(
    r"[x×*]? ?(?:1/(?P<divisor>[1-9]\d*)|(?P<factor>\d*[.,]?\d+(?:e[-+]?\d+)?))? ?(?P<word>.*)"
)
# "Time (ms)", "Time [ms]" or "Time / ms"
SET_APART = re.compile(
    r"(?P<name>.*?)\s*(?:[(\[](?P<bracketed>[^()\[\]]*)[)\]]|\s/\s*(?P<divisor>\S.*))\s*"
)
# The ends of "time in ms", "time_ms" and "timeMs"
LAST_WORD = re.compile(r"(?:[\s_]in[\s_]|[\s_/,.-]+|(?<=[a-z])(?=[A-Z]))(\D\S*)")


@lru_cache(N_CACHED)
def split_unit(header: str, quantity: str | None = None) -> tuple[str, str]:
    """Return a header's name and the unit that it states, or "".

    Whatever stands in brackets or after " / " is a unit. A last word, as in ``time_ms``, is one
    only if the table has it for `quantity`, since ``VB_min`` is not given in minutes.
    """
    header = header.strip()
    if match := SET_APART.fullmatch(header) or SET_APART.match(header):
        unit = (match["bracketed"] or match["divisor"] or "").strip()
        # Only a known unit may be followed by more, as in "Time (ms) Run #1".
        if match[0] == header or is_unit(unit, quantity):
            return match["name"], unit
    for end in range(1, len(header)):
        match = LAST_WORD.fullmatch(header, end)
        if match and is_unit(match[1], quantity):
            return header[:end], match[1]
    return header, ""


@lru_cache(N_CACHED)
def is_unit(unit: str, quantity: str | None = None) -> bool:
    """Tell whether the table has this unit, for "time", "length", "rate" or any of them."""
    word = _parts(unit)[1]
    return any(word in UNITS[one] for one in ([quantity] if quantity else UNITS))


def unit_factor(unit: str, quantity: str) -> float:
    """Return what takes a "time" to seconds, a "length" to millimetres or a "rate" to hertz."""
    multiple, word = _parts(unit)
    if word not in UNITS[quantity]:
        known = ", ".join(words.split()[0] for words in SPELLINGS[quantity])
        raise ValueError(f"{unit!r} is not a known unit of {quantity} ({known})")
    return multiple * UNITS[quantity][word]


def _parts(unit: str) -> tuple[float, str]:
    """Split "0.01 mm" into its multiple and its plainly spelt unit."""
    plain = re.sub("[µμ\ufffd]", "u", unit.lower()).strip(" ()[]").rstrip(".").removeprefix("in ")
    plain = re.sub(r"/ch(?:annel)?$", "", plain)
    match = MULTIPLE.match(plain)
    assert match  # every part is optional
    if match["word"].startswith("/"):  # 1/s
        return 1.0, plain
    factor = float((match["factor"] or "1").replace(",", "."))
    word = match["word"]
    if all(word not in units for units in UNITS.values()):
        word = re.sub(r"(?<=..)s$|(?<=e)n$", "", word)  # a plural
    return factor / int(match["divisor"] or 1), word
