"""Give each cut an age where the table has none: its own number, or else its place in order."""

import numpy as np
import pandas as pd

from ._names import UnclearDates, UnclearOrder, cut_numbers, is_consecutive, numbers_in, stem_of

STATE_THE_AGE = (
    "Add a column 'age' or name one with columns={'age': ...}; columns={'age': None} counts each "
    "tool's rows from the top."
)


def infer_ages(
    roles: pd.DataFrame, tool: pd.Series, has_wear: bool, problems: list[str]
) -> pd.Series:
    """Return the age at each cut's end, counted in cuts of its tool."""
    stems = roles["file"].map(stem_of).to_numpy()
    stated = roles.get("cut", pd.Series("", roles.index)).to_numpy()
    starts = np.nan_to_num(roles.get("start", np.zeros(len(roles))))
    numbers = np.full(len(roles), np.nan)
    places = numbers.copy()
    for name, rows in tool.groupby(tool).indices.items():
        try:
            numbers[rows] = _own_numbers(stated[rows], stems[rows])
        except UnclearOrder as doubt:
            # Without wear, as with one file for each fault, there may be no life to order.
            if has_wear or isinstance(doubt, UnclearDates):
                problems.append(
                    f"The age of tool {name!r} is unclear: the names of its files, such as "
                    f"{roles['file'].iloc[rows[0]]!r}, {doubt}. {STATE_THE_AGE}"
                )
        known = np.nan_to_num(numbers)
        order = sorted(rows, key=lambda i: (known[i], numbers_in(stems[i]), starts[i]))
        places[order] = np.arange(len(rows)) + 1
        if len(set(numbers[rows])) < len(rows):  # excerpts of one file share its number
            numbers[rows] = np.nan

    ages = pd.Series(numbers, roles.index)
    if _is_one_count(ages, tool, has_wear, problems):
        ages[:] = np.nan  # it says nothing of how often each tool has cut
    # The age is that at a cut's end, so the first cut's is 1 even where files count from 0.
    return (ages + (ages.min() == 0)).where(ages.notna(), places)


def _own_numbers(stated: np.ndarray, stems: np.ndarray) -> list[float]:
    """Return one tool's numbers from the column ``cut``, or else from its files' names, or NaN."""
    in_column: list[float] = [int(cell) for cell in stated if cell.isdecimal()]
    if len(set(in_column)) == len(stems):
        return in_column
    files = list(dict.fromkeys(stems))
    numbers = cut_numbers(files)
    if numbers and len(files) < len(stems) and not is_consecutive(numbers):
        raise UnclearOrder("skip numbers, and some hold several cuts")
    by_file = dict(zip(files, numbers, strict=False))
    return [by_file.get(stem, np.nan) for stem in stems]


def _is_one_count(numbers: pd.Series, tool: pd.Series, has_wear: bool, problems: list[str]) -> bool:
    """Tell whether the cuts are numbered through all the tools, as a logger numbers its files."""
    if tool.nunique() == 1 or numbers.nunique() < len(numbers):
        return False
    if is_consecutive(numbers.tolist()):
        return True
    spans = numbers.groupby(tool).agg(["min", "max"]).sort_values("min")
    one_after_another = spans.stack().is_monotonic_increasing
    if one_after_another and has_wear:
        problems.append(
            f"The ages are unclear: the cuts' numbers run on from tool to tool, from "
            f"{numbers.idxmin()} to {numbers.idxmax()}, and have gaps. {STATE_THE_AGE}"
        )
    return one_after_another
