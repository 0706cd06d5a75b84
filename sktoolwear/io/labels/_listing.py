"""List a folder's cuts, from its label table or else from its files."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._units import unit_factor
from ._files import find_recordings, match_files, unlisted_files
from ._headers import check_columns
from ._lives import check_lives, trace_lives
from ._names import numbers_in, stem_of
from ._sheets import is_label_table, read_label_sheets
from ._values import LabelTable, interpret_sheets, numbers_or_text


class CutList(NamedTuple):
    """A folder's cuts, and all that is wrong with their labels."""

    rows: pd.DataFrame  # ``file``, as a path from the folder, and any ``start`` and ``end``
    lives: pd.DataFrame  # ``tool``, ``age``, ``wear`` and the conditions, if there is no problem
    classes: np.ndarray | None
    problems: list[str]
    unlisted: list[str]  # a message for each recording without a row


def list_cuts(
    root: Path,
    labels: Any,
    *,
    columns: dict[str, Any] | None,
    encoding: str | None,
    wear_unit: str | None,
    wear_reduce: str,
    unlisted: str,
    restarts: str,
) -> CutList:
    """Do the part of `load_folder` that reads no samples. The parameters are its own."""
    named = check_columns(columns)
    if wear_unit:
        unit_factor(wear_unit, "length")  # refuses an unknown one
    files = find_recordings(root)
    problems: list[str] = []
    if labels is None:
        files = [file for file in files if not is_label_table(root / file, named)]
        files.sort(key=lambda file: numbers_in(stem_of(file)))
        rows = pd.DataFrame({"file": files, "sheet": ""}, index=files)
        table = LabelTable(rows, edges=rows[[]], conditions=rows[[]])
    else:
        if not isinstance(labels, pd.DataFrame):
            labels = Path(labels) if Path(labels).exists() else root / labels
            files = [file for file in files if not labels.samefile(root / file)]
        sheets = read_label_sheets(labels, named, encoding, problems)
        table = interpret_sheets(sheets, named, wear_unit, problems)
        table.roles["file"] = match_files(table.roles, files, root, named, problems)
    if table.roles.empty:
        raise ValueError(f"Found no cuts: {root} has no recordings, or the labels have no rows.")

    rows = table.roles.dropna(subset="file")
    _check_rows(rows, problems)
    lives = pd.DataFrame()
    if not problems:
        lives = trace_lives(table, root.name, named, wear_reduce, problems)
    if not problems and restarts == "error":
        check_lives(lives, rows["file"], problems)
    return CutList(
        rows,
        lives,
        classes=numbers_or_text(rows["class"]) if "class" in rows else None,
        problems=problems,
        unlisted=unlisted_files(files, rows["file"], root, named) if unlisted == "error" else [],
    )


def _check_rows(rows: pd.DataFrame, problems: list[str]) -> None:
    """Refuse a cut that is labelled twice, and a tool or an age that is missing or misspelt."""
    is_duplicate = rows.filter(["file", "start", "end"]).duplicated()
    problems += [
        f"{row} is a duplicate: an earlier row also labels {file}. Delete one, or give each its "
        "own start and end."
        for row, file in rows["file"][is_duplicate].items()
    ]
    for role, cells in rows.filter(["tool", "age"]).items():
        is_empty = cells.isna() | cells.eq("")
        problems += [f"{row} has no {role}. Fill it in." for row in rows.index[is_empty]]
    tools = pd.Series(rows.get("tool"), dtype=str).dropna().drop_duplicates()
    if alike := list(tools[tools.str.casefold().duplicated(keep=False)]):
        problems.append(f"The tools {alike} differ only in letter case. Spell each one way.")
