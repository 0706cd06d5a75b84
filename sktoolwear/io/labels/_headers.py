"""Tell from a label table's headers what each column holds, and in which unit."""

import re
from functools import lru_cache
from typing import Any

from .._table import NUMBER
from .._units import split_unit

ID = r"(?: ?(?:id|no|nr|name|number|index))?"
# What tells one measure of wear from another, where a number tells the edges apart.
MEASURE = r"max(?:imum)?|mean|avg|average|land|width|value|(?<=vb)b|(?<=vb )b"
EDGE = r"(?:edge|flute|tooth)"
# The headers of each role, after `plain` has simplified them.
ROLES = {
    "file": r"(?:data ?|signal ?)?file(?: ?name| ?path)?|(?:relative )?path|recording",
    "tool": rf"(?:tool|cutter){ID}",
    "wear": rf"(?:(?:{MEASURE}) )?(?:(?:flank |tool )?wear|vb)(?: ?(?:vb|{MEASURE}))*"
    rf"(?: ?{EDGE}? ?\d+)?|{EDGE} ?\d+",
    "class": r"class|label|stage|target",
    "age": r"(?:tool )?age",
    "start": r"start(?: ?time)?",
    "end": r"(?:end|stop)(?: ?time)?",
    "cut": rf"(?:cut|run|pass|layer|trial){ID}",
}
KEYS = [*ROLES, "conditions", "ignore"]
MAY_HAVE_SEVERAL = ("wear", "conditions", "ignore")
LIKE_WEAR = re.compile(r"(?i)wear|(?<![a-z])vb|flank|verschlei|usur[ae]|desgaste|износ|磨损|摩耗")
BRACKETS = re.compile(r"[(\[\uff08]([^()\[\]\uff08\uff09]*)[)\]\uff09]")
# What a wear header has in brackets, or in the row below, when that is no unit.
REMARK = re.compile(rf"{ROLES['wear']}|{MEASURE}|\d*|[a-d]")

Columns = dict[str, list[str]]


def check_columns(columns: dict[str, Any] | None) -> Columns:
    """Return the user's `columns` with a list of headers for each key."""
    if unknown := set(columns or {}) - set(KEYS):
        raise ValueError(
            f"columns maps a role to your header, such as {{'wear': 'VBmax'}}. The roles are "
            f"{KEYS}, not {sorted(unknown)}."
        )
    return {
        role: [] if names is None else [names] if isinstance(names, str) else list(names)
        for role, names in (columns or {}).items()
    }


def has_role(header: str, role: str, columns: Columns) -> bool:
    """Tell whether a header is the one that the user named for a role, or else a usual one."""
    if role in columns:
        return header.casefold() in [name.strip().casefold() for name in columns[role]]
    quantity = "length" if role == "wear" else "time"
    return role in ROLES and re.fullmatch(ROLES[role], plain(header, quantity)) is not None


def header_roles(row: list[str], columns: Columns) -> set[str]:
    """Return the roles in a row that may be the header, and none for any other row."""
    names = set(filter(None, row))
    # A line of export details, such as "File, labels.csv" or "Run, 3", is no header.
    states_a_value = len(names) == 2 and any(
        NUMBER.fullmatch(name) or re.search(r"\w\.[a-z]\w{1,3}$", name) for name in names
    )
    keyed = any(has_role(name, key, columns) for name in names for key in ("file", "cut"))
    if len(names) < 2 or states_a_value or not keyed:
        return set()
    return {role for role in ROLES for name in names if has_role(name, role, columns)}


def assign_roles(headers: list[str], columns: Columns) -> dict[str, list[int]]:
    """Return the positions of each role's columns. What has no role is among the conditions."""
    roles: dict[str, list[int]] = {}
    left = [i for i, header in enumerate(headers) if header]
    # The user's names go first.
    for role in sorted(KEYS, key=lambda role: role not in columns):
        if role != "cut":
            roles[role] = [i for i in left if has_role(headers[i], role, columns)]
            left = [i for i in left if i not in roles[role]]
    # The cut's number may also serve as the age. Beside the files' names it stays a condition too,
    # and a run and a pass are no more than that.
    roles["cut"] = [i for i, header in enumerate(headers) if has_role(header, "cut", columns)]
    if not roles["file"]:
        left = [i for i in left if i not in roles["cut"]]
    elif len(roles["cut"]) > 1:
        roles["cut"] = []

    for role, found in roles.items():
        is_key = role == "cut" and not roles["file"]
        least = max(len(columns.get(role, [])), is_key)
        several = role in MAY_HAVE_SEVERAL or (role == "tool" and least > 1)
        if len(found) < least or (len(found) > 1 and not several):
            raise ValueError(
                f"The labels have {[headers[i] for i in found] or 'no column'} for the role "
                f"{role!r}{', and none for file' if is_key else ''}; their headers are {headers}. "
                f"Name the right one with columns={{{role!r}: ...}}."
            )

    # A second measure of wear would hand the target to any model that reads the conditions.
    spare = [
        i
        for i in left
        if LIKE_WEAR.search(headers[i])
        or (len(roles["wear"]) > 1 and re.fullmatch(MEASURE, plain(headers[i])))
    ]
    measures = {i: re.findall(MEASURE, _words(headers[i])) for i in roles["wear"]}
    others = [i for i in measures if measures[i] != min(measures.values())]
    if (spare or others) and "wear" not in columns:
        name = headers[min(spare + others)]
        raise ValueError(
            f"The labels' column {name!r} looks like wear. Name the wear with columns={{'wear': "
            f"...}}, which drops the others; or pass columns={{'class': {name!r}}}, "
            f"columns={{'conditions': [{name!r}]}} or columns={{'ignore': [{name!r}]}}."
        )
    roles["conditions"] = sorted({*roles["conditions"], *left} - set(spare))
    return roles


def stated_units(header: str, below: str, quantity: str) -> set[str]:
    """Return what a header and the cell below it give as units, whether known or not."""
    outside = re.sub(r"[\s_]*\d+$", "", BRACKETS.sub("", header))
    multiple = re.search(r"(?:0[.,]|1/)\d+ ?\w+$", outside)
    units = [part for text in BRACKETS.findall(header) for part in text.split(", ")]
    units += [multiple[0] if multiple else split_unit(outside, quantity)[1], below.strip("()[]")]
    return {unit for unit in units if not REMARK.fullmatch(_words(unit))}


@lru_cache(maxsize=1024)
def plain(header: str, quantity: str | None = None) -> str:
    """Drop letter case, punctuation and a unit."""
    return _words(split_unit(BRACKETS.sub("", header), quantity)[0])


def _words(text: str) -> str:
    return re.sub(r"[\s_.#\-]+", " ", text).strip().lower()
