"""The units that headers, attributes and options may state."""

import re
from functools import lru_cache

# For each quantity, the spellings of a unit and its size in seconds, millimetres or hertz.
SPELLINGS = {
    "time": {
        "ps picosecond": 1e-12,
        "ns nsec nanosecond nanos": 1e-9,
        "us usec microsecond mikrosekunde micros": 1e-6,
        "ms msec millisec millisecond millisekunde millis мс": 1e-3,
        "s sec second sek sekunde seconde segundo secondi сек 秒": 1.0,
        "min minute minuto мин": 60.0,
        "h hr hour std stunde": 3600.0,
        "d day": 86400.0,
    },
    "length": {
        "nm nanometer nanometre": 1e-6,
        "um micron micrometer micrometre mikrometer мкм": 1e-3,
        "mm millimeter millimetre мм": 1.0,
        "cm centimeter centimetre": 10.0,
        "m meter metre": 1e3,
        "mil thou": 0.0254,
        'in inch inches zoll "': 25.4,
    },
    "rate": {
        "hz hertz 1/s s/s sa/s sps sample/s samples/s samples/sec samples/second гц": 1.0,
        "khz kilohertz ks/s ksa/s ksps кгц": 1e3,
        "mhz megahertz ms/s msa/s msps": 1e6,
        "ghz gigahertz gs/s gsa/s gsps": 1e9,
    },
}
UNITS = {
    quantity: {word: size for words, size in units.items() for word in words.split()}
    for quantity, units in SPELLINGS.items()
}
MULTIPLE = re.compile(
    r"[x×*]? ?(?:1/(?P<divisor>[1-9]\d*)|(?P<factor>\d*[.,]?\d+(?:e[-+]?\d+)?))? ?(?P<word>.*)"
)
SET_APART = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]]|\s/\s*(\S.*))\s*")
LAST_WORD = re.compile(r"(?:[\s_]in[\s_]|[\s_/,.-]+|(?<=[a-z])(?=[A-Z]))(\D\S*)")


@lru_cache(1024)
def split_unit(header: str, quantity: str | None = None) -> tuple[str, str]:
    """Return a header's name and the unit that it states, or "".

    Whatever stands in brackets or after " / " is a unit. A last word, as in ``time_ms``, is one
    only if the table has it for `quantity`, since ``VB_min`` is not given in minutes.
    """
    header = header.strip()
    if match := SET_APART.fullmatch(header):
        return match[1], (match[2] or match[3] or "").strip()
    if (match := SET_APART.match(header)) and match[2] and is_unit(match[2], quantity):
        return match[1], match[2].strip()  # as in "Time (ms) Run #1"
    for end in range(1, len(header)):
        match = LAST_WORD.fullmatch(header, end)
        if match and is_unit(match[1], quantity):
            return header[:end], match[1]
    return header, ""


@lru_cache(1024)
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
