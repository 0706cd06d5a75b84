"""Give each cut its tool, age and wear, and refuse what the rest of the table speaks against."""

import re
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd

from ._names import UnclearDates, UnclearOrder, cut_numbers, is_consecutive, numbers_in, tokens
from ._roles import ID, KEYS, Columns, has_role, plain
from ._table import Labels

LIKE_TOOL = re.compile(
    r"(?:tool |cutting )?(?:tool|cutter|insert|edge|tip|blade|drill|(?:end ?)?mill|case"
    rf"|werkzeug|fräser|schneide|(?:wende)?(?:schneid)?platte|wsp|outil|plaquette){ID}"
)
LIKE_SETTING = re.compile(r"feed|speed|depth|width|time|\b(?:f[nz]?|a[pe]|doc|vc)\b")
# Measuring noise stays below one of these: NASA's largest fall is 0.06 mm, an eighth of the wear.
FALL_MM, FALL_SHARE = 0.04, 1 / 3
USUAL_WEAR_MM = 1.5
STATE_THE_AGE = (
    "Add a column 'age' or name one with columns={'age': ...}; columns={'age': None} counts each "
    "tool's rows from the top."
)


def trace_lives(
    labels: Labels, folder: str, columns: Columns, wear_reduce: str, problems: list[str]
) -> pd.DataFrame:
    """Return ``tool``, ``age``, ``wear`` and the conditions. The files are relative paths."""
    roles, edges, conditions = labels
    tool = _tools(roles, folder, columns)
    wear = _wear(edges, tool, wear_reduce)
    if "age" in roles:
        age = roles["age"]
    elif "age" in columns:
        age = tool.groupby(tool).cumcount() + 1.0
    else:
        age = _ages(roles, tool, bool(wear.notna().any()), problems)
    for name, values in conditions.items():
        if has_role(name, "conditions", columns):
            continue
        as_condition = f"If it is a condition, pass columns={{'conditions': [{name!r}]}}."
        tool_is_inferred = "tool" not in roles and "tool" not in columns
        if tool_is_inferred and _looks_like_tool(values, tool):
            problems.append(
                f"The labels' column {name!r} looks like the tool, and changes within a folder or "
                f"sheet. Name it with columns={{'tool': {name!r}}}. {as_condition}"
            )
        has_no_target = edges.columns.empty and "class" not in roles and "wear" not in columns
        if has_no_target and _looks_like_wear(values[age.sort_values().index], tool):
            problems.append(
                f"The labels have no column of wear or class, but {name!r} rises like wear. Name "
                f"it with columns={{'wear': {name!r}}}. {as_condition}"
            )
    reserved = {name: f"{name}_" for name in (*KEYS, "signal") if name != "cut"}
    lives = pd.DataFrame({"tool": tool, "age": age, "wear": wear})
    return lives.join(conditions.rename(columns=reserved))


def check_lives(lives: pd.DataFrame, files: pd.Series, problems: list[str]) -> None:
    """Refuse each tool whose wear or age starts again, as when two lives share a name."""
    cure = (
        "Are these two tools, or cuts out of order? Give each life its own name, or name the "
        "columns with columns={'tool': ..., 'age': ...}, where the tool may be a list such as "
        "['Insert', 'Edge']. If the table is right, pass restarts=\"ignore\"."
    )
    table = lives[["tool", "age", "wear"]].assign(file=files, position=np.arange(len(files)))
    for tool, life in table.sort_values(["age", "wear"]).groupby("tool"):
        wear, peak = life["wear"], life["wear"].cummax()
        if (falls := peak - wear > np.maximum(FALL_MM, FALL_SHARE * peak)).any():
            row = falls.idxmax()
            problems.append(
                f"{row}: the wear of tool {tool!r} falls from {peak[row]:g} to {wear[row]:g} mm "
                f"at the age {life['age'][row]:g}. {cure}"
            )
        elif wear.notna().any() and _holds_two_lives(life.sort_values("position"), wear < peak):
            problems.append(f"The ages of tool {tool!r} start again. {cure}")


def _holds_two_lives(life: pd.DataFrame, falls: pd.Series) -> bool:
    """Find lives that wear alike, which ordering by age would weave into one.

    No sign is enough alone: tables get shuffled, names may be arbitrary, and readings are noisy.
    """
    repeats = not life["age"].is_unique
    if not (repeats or falls.any()):
        return False
    by_name = sorted(zip(map(tokens, life["file"]), life["age"], strict=True))
    signs = [
        repeats,
        falls.any() or life.groupby("age")["wear"].nunique().max() > 1,
        not life["age"].is_monotonic_increasing,
        any(later[1] < earlier[1] for earlier, later in pairwise(by_name)),
    ]
    return sum(signs) >= 3


def _tools(roles: pd.DataFrame, folder: str, columns: Columns) -> pd.Series:
    tool = roles.get("tool")
    if tool is None:
        tool = roles["file"].map(lambda name: name.rpartition("/")[0] or folder)
        # Sheets that each span several folders are days or jobs, not tools.
        sheets = roles["sheet"]
        if "tool" not in columns and sheets.ne("").all() and not _changes_within(tool, sheets):
            tool = sheets
    # Tools 1.1 and 1.10 differ, so only plain integers become numbers.
    return tool.astype(int) if tool.str.fullmatch(r"0|[1-9]\d{0,8}").all() else tool.astype(str)


def _wear(edges: pd.DataFrame, tool: pd.Series, wear_reduce: str) -> pd.Series:
    """Reduce the edges to one reading, which a row has only if all its tool's edges were read."""
    read = edges.notna()
    partial = read.any(axis=1) & (read.groupby(tool).transform("any") & ~read).any(axis=1)
    if partial.any():
        warnings.warn(
            f"{partial.sum()} row(s) have a reading for only some of their tool's edges, and count "
            f"as unmeasured: {'; '.join(edges.index[partial][:5])}. Fill in the others, or select "
            "edges with columns={'wear': [...]}.",
            stacklevel=5,
        )
    return edges.agg(wear_reduce, axis=1).astype(float).mask(partial)


def _ages(roles: pd.DataFrame, tool: pd.Series, has_wear: bool, problems: list[str]) -> pd.Series:
    """Return the cuts' own numbers, or where they have none their places in order."""
    names = [file.rpartition(".")[0] for file in roles["file"]]
    starts = np.nan_to_num(roles.get("start", np.zeros(len(names))))
    stated = roles["cut"].tolist() if "cut" in roles else [""] * len(names)
    places, numbers = np.zeros(len(names)), np.full(len(names), np.nan)
    for name, rows in tool.groupby(tool).indices.items():
        own = [int(stated[i]) for i in rows if stated[i].isdecimal()]
        if len(set(own)) == len(rows):
            numbers[rows] = own
        else:
            try:
                numbers[rows] = _numbers_of_files([names[i] for i in rows])
            except UnclearOrder as doubt:
                # Without wear, as with one file for each fault, there may be no life to order.
                if has_wear or isinstance(doubt, UnclearDates):
                    problems.append(
                        f"The age of tool {name!r} is unclear: the names of its files, such as "
                        f"{roles['file'].iloc[rows[0]]!r}, {doubt}. {STATE_THE_AGE}"
                    )
        known = np.nan_to_num(numbers)
        order = sorted(rows, key=lambda i: (known[i], numbers_in(names[i]), starts[i]))
        places[order] = np.arange(1, len(rows) + 1)
        if len(set(numbers[rows])) < len(rows):  # excerpts of one file
            numbers[rows] = np.nan

    ages = pd.Series(numbers, roles.index)
    spans = ages.groupby(tool).agg(["min", "max"]).sort_values("min").to_numpy()
    if len(spans) > 1 and ages.notna().all() and ages.is_unique:
        # One count through all the tools says nothing of how often each has cut.
        one_after_another = (spans[1:, 0] > spans[:-1, 1]).all()
        if one_after_another and has_wear and not is_consecutive(ages.tolist()):
            problems.append(
                f"The ages are unclear: the cuts' numbers run on from tool to tool, from "
                f"{ages.idxmin()} to {ages.idxmax()}, and have gaps. {STATE_THE_AGE}"
            )
        if one_after_another or is_consecutive(ages.tolist()):
            ages[:] = np.nan
    # The age is that at a cut's end, so the first cut's is 1 even where files count from 0.
    return (ages + (ages.min() == 0)).fillna(pd.Series(places, roles.index))


def _numbers_of_files(names: list[str]) -> list[float]:
    files = list(dict.fromkeys(names))
    numbers = cut_numbers(files)
    if numbers and len(files) < len(names) and not is_consecutive(numbers):
        raise UnclearOrder("skip numbers, and some hold several cuts")
    by_file = dict(zip(files, numbers or [], strict=False))
    return [by_file.get(name, np.nan) for name in names]


def _looks_like_tool(values: pd.Series, tool: pd.Series) -> bool:
    return bool(LIKE_TOOL.fullmatch(plain(str(values.name)))) and _changes_within(values, tool)


def _looks_like_wear(by_age: pd.Series, tool: pd.Series) -> bool:
    if by_age.dtype != float or LIKE_SETTING.search(plain(str(by_age.name))):
        return False
    steps = by_age.dropna().groupby(tool).diff().dropna()
    return bool(0 <= by_age.min() < by_age.max() < USUAL_WEAR_MM and (steps > 0).mean() > 2 / 3)


def _changes_within(values: pd.Series, groups: pd.Series) -> bool:
    return bool(values.groupby(groups).nunique().max() > 1)
