"""What the names of a tool's files say about the order and the numbers of its cuts."""

import re
from itertools import zip_longest

CUT_NUMBER = re.compile(r"(?i)(?<![a-z])(?:cut|pass|layer)[\s_.#-]*(\d{1,5})(?!\d)")
YEAR = r"(?:19|20)\d\d"
MONTH = (
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
CLOCK = r"(?:[T_ -]?\d\d[-_.:h]?\d\d(?:[-_.:m]?\d\d)?)?"
# Dates and times. Those that begin with the year, or count from 1970, sort as they are written.
STAMP = re.compile(
    rf"(?i)(?<!\d)(?:(?P<sortable>{YEAR}(?:[-_.]\d\d?[-_.]\d\d?|(?:0[1-9]|1[0-2])\d\d){CLOCK}"
    rf"|1\d{{9,}})|\d\d?[-_.]\d\d?[-_.]{YEAR}|\d\d[-.]\d\d[-.]\d\d|(?!00)\d{{6,}}"
    rf"|\d*[-_. ]?{MONTH}[-_. ]?\d*)(?!\d)"
)
# A speed, a rate or the wear itself, which as the age would give the target away.
SETTING = re.compile(r"(?i)\d+ ?(?:rpm|k?hz|[uµμ]m(?![a-z]))|vb(?:max)?[_ =-]?\d+(?![.,]?\d)")


class UnclearOrder(Exception):
    """The names allow more than one order."""


class UnclearDates(UnclearOrder):
    """The names differ by a date that may begin with the day, the month or the year."""


def cut_numbers(names: list[str]) -> list[int]:
    """Return each cut's own number, or an empty list if the names give only an order.

    `names` are the paths of one tool's files, without extensions.
    """
    named = [int(found[-1]) for name in names if (found := CUT_NUMBER.findall(name))]
    if len(set(named)) == len(names):
        return named
    rows = [numbers_in(SETTING.sub("", STAMP.sub(" ", name))) for name in names]
    if len(names) == 1:
        return rows[0][-1:] if names[0][-1].isdigit() else []

    # A column holds each name's first number, or each one's second, and so on.
    varying = [list(column) for column in zip_longest(*rows) if len(set(column)) > 1]
    unique = [column for column in varying if len(set(column) - {None}) == len(names)]
    counters = [column for column in unique if is_consecutive(column)]
    stamps = [list(STAMP.finditer(name)) for name in names]
    if len({tuple(stamp[0] for stamp in found) for found in stamps}) > 1:
        if not all(stamp["sortable"] for found in stamps for stamp in found):
            raise UnclearDates("differ by a date or time that can be read in several orders")
        # A number that starts again each day is not the cut's.
        by_date = sorted(range(len(names)), key=lambda i: numbers_in(names[i]))
        return next((one for one in unique if sorted(one) == [one[i] for i in by_date]), [])
    # The digits after a decimal mark count nothing: 0.25 comes before 0.5.
    decimals = {tuple(re.findall(r"\d+[.,]\d+", name)) for name in names}
    for candidates in (counters, unique if len(varying) == len(decimals) == 1 else []):
        if candidates and all(one == candidates[0] for one in candidates):
            return candidates[0]
    if unique:
        raise UnclearOrder("have several numbers, any of which may be the cut's")
    numbered = [tuple(numbers) for name in names if (numbers := numbers_in(name))]
    if varying and len(set(numbered)) < len(numbered):
        raise UnclearOrder("repeat a number, as those of two tools would")
    return []


def is_consecutive(numbers: list[int]) -> bool:
    """Tell whether whole numbers leave no gap."""
    return max(numbers) - min(numbers) < len(set(numbers))


def stem_of(file: str) -> str:
    """Return a path without its extension."""
    return file.rpartition(".")[0]


def numbers_in(name: str) -> list[int]:
    """Return the whole numbers in a name."""
    return [int(digits) for digits in re.findall(r"\d+", name)]


def tokens(name: str) -> list[str]:
    """Return a name's words and numbers, in a form that compares and sorts as people do."""
    words = re.findall(r"\d+|[^\W\d_]+", name.casefold())
    return [word.zfill(20) if word.isdecimal() else word for word in words]
