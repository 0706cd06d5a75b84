"""Give each cut its tool, age and wear, and refuse what the rest of the table speaks against."""

import re
import warnings

import numpy as np
import pandas as pd

from ._ages import infer_ages
from ._headers import ID, KEYS, Columns, has_role, plain
from ._names import tokens
from ._values import LabelTable

LIKE_TOOL = re.compile(
    r"(?:tool |cutting )?(?:tool|cutter|insert|edge|tip|blade|drill|(?:end ?)?mill|case"
    rf"|werkzeug|fräser|schneide|(?:wende)?(?:schneid)?platte|wsp|outil|plaquette){ID}"
)
LIKE_SETTING = re.compile(r"feed|speed|depth|width|time|\b(?:f[nz]?|a[pe]|doc|vc)\b")
# Measuring noise stays below one of these: NASA's largest fall is 0.06 mm, an eighth of the wear.
FALL_MM = 0.04
FALL_SHARE = 1 / 3
USUAL_WEAR_MM = 1.5


def trace_lives(
    table: LabelTable, folder: str, columns: Columns, wear_reduce: str, problems: list[str]
) -> pd.DataFrame:
    """Return ``tool``, ``age``, ``wear`` and the conditions. The files are relative paths."""
    roles, edges, conditions = table
    tool = _tools(roles, folder, columns)
    wear = _wear(edges, tool, wear_reduce)
    if "age" in roles:
        age = roles["age"]
    elif "age" in columns:
        age = tool.groupby(tool).cumcount() + 1.0
    else:
        age = infer_ages(roles, tool, wear.notna().any(), problems)

    stated = {*roles, *columns}
    lacks_target = edges.columns.empty and "class" not in roles and "wear" not in columns
    for name, values in conditions.items():
        if has_role(name, "conditions", columns):
            continue
        as_condition = f"If it is a condition, pass columns={{'conditions': [{name!r}]}}."
        is_like_tool = "tool" not in stated and LIKE_TOOL.fullmatch(plain(name))
        if is_like_tool and _changes_within(values, tool):
            problems.append(
                f"The labels' column {name!r} looks like the tool, and changes within a folder or "
                f"sheet. Name it with columns={{'tool': {name!r}}}. {as_condition}"
            )
        may_be_wear = lacks_target and not LIKE_SETTING.search(plain(name))
        if may_be_wear and _rises_like_wear(values[age.sort_values().index], tool):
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
    for tool, life in lives.groupby("tool"):
        by_age = life.sort_values(["age", "wear"])
        wear = by_age["wear"].dropna()
        peak = wear.cummax()
        if (falls := peak - wear > np.maximum(FALL_MM, FALL_SHARE * peak)).any():
            row = falls.idxmax()
            problems.append(
                f"{row}: the wear of tool {tool!r} falls from {peak[row]:g} to {wear[row]:g} mm "
                f"at the age {life['age'][row]:g}. {cure}"
            )
        # Ordering by age weaves two lives that wear alike into one, but not quite a smooth one.
        elif len(wear) and not (life["age"].is_unique and wear.is_monotonic_increasing):
            by_name = files[life.index].map(tokens).sort_values(kind="stable").index
            # One order alone proves nothing: tables get shuffled, and names may be arbitrary.
            orders = [life["age"], life["age"][by_name]]
            if not any(ages.is_monotonic_increasing for ages in orders):
                problems.append(f"The ages of tool {tool!r} start again. {cure}")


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
            stacklevel=6,
        )
    return edges.agg(wear_reduce, axis=1).astype(float).mask(partial)


def _rises_like_wear(by_age: pd.Series, tool: pd.Series) -> bool:
    if by_age.dtype != float:
        return False
    steps = by_age.dropna().groupby(tool).diff().dropna()
    return by_age.dropna().between(0, USUAL_WEAR_MM).all() and (steps > 0).mean() > 2 / 3


def _changes_within(values: pd.Series, groups: pd.Series) -> bool:
    return values.groupby(groups).nunique().max() > 1
