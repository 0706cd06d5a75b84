"""Load a folder of recordings and a table of labels."""

import re
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._compat import StrOptions, validate_params
from .._recording import ChannelName
from ..io._columns import Rate
from ..wear._stager import WearStager
from ._bunch import make_bunch
from ._cache import read_cached
from ._labels import UNITS, is_label_table, numbers_or_text, read_labels
from ._matching import find_recordings, match_files, unlisted_files
from ._problems import raise_problems


@validate_params(
    {
        "labels": [str, PathLike, pd.DataFrame, None],
        "wear_unit": [StrOptions({unit for unit in UNITS if unit.isalpha()}), None],
        "wear_reduce": [StrOptions({"max", "mean", "median", "min"})],
        "unlisted": [StrOptions({"error", "ignore"})],
    },
    prefer_skip_nested_validation=True,
)
def load_folder(
    path: str | PathLike[str],
    labels: Any = None,
    *,
    columns: dict[str, Any] | None = None,
    fs: float | None = None,
    channels: list[int | str] | None = None,
    channel_names: list[str] | None = None,
    variable: Any = None,
    time_column: str | int | None = "auto",
    wear_unit: str | None = None,
    wear_reduce: str = "max",
    thresholds: tuple[float, ...] | None = None,
    unlisted: str = "error",
    progress: bool = True,
) -> Bunch:
    """Load your own recordings, with their wear readings or classes.

    The files are parsed once, in parallel, into a memory-mapped cache. All that is wrong with the
    folder and the table is reported in one error.

    Parameters
    ----------
    path : path
        The folder, with files that :func:`sktoolwear.io.read_signal` reads, at any depth.
    labels : path or DataFrame, default=None
        A CSV or xlsx table with a row for each cut. Its columns are ``file``, ``tool``, and
        ``wear`` or ``class``; optionally ``age``, and ``start`` and ``end`` in seconds. Other
        columns are conditions. Without ``tool``, a file's folder is its tool; without ``age``, a
        tool's cuts are counted in the order of the numbers in their names. ``None`` loads every
        file, unlabelled.
    columns : dict, default=None
        Your header for each of those roles, such as ``{"tool": "Insert", "wear": ["A", "B"]}``.
    fs : float, default=None
        The sampling rate in hertz, for files that carry none.
    channels, variable, time_column
        As in :func:`sktoolwear.io.read_signal`.
    channel_names : list of str, default=None
        Names for the selected channels, in place of the files' own.
    wear_unit : {"mm", "um"}, default=None
        The unit of the readings. ``None`` takes it from the header, and otherwise means mm.
    wear_reduce : {"max", "mean", "median", "min"}, default="max"
        How several columns of wear, one for each cutting edge, become one.
    thresholds : tuple of float, default=None
        Without a ``class`` column, the wear in mm at which each later stage of ``target`` begins.
        ``None`` finds three stages with :class:`~sktoolwear.WearStager`.
    unlisted : {"error", "ignore"}, default="error"
        What to do about recordings that have no row.
    progress : bool, default=True
        Whether to show a progress bar in a terminal or notebook.

    Returns
    -------
    Bunch
        ``data``, a list of read-only, memory-mapped arrays in the table's order; ``target``,
        ``wear``, ``groups``, ``fs``, ``channel_names``, ``DESCR``, ``frame``, ``thresholds`` and
        ``files``. A cut without a reading has NaN as its wear and target.

    Examples
    --------
    >>> from sktoolwear.datasets import load_folder
    >>> cuts = load_folder("recordings", "wear.xlsx", wear_unit="um")  # doctest: +SKIP
    """
    root, columns = Path(path), columns or {}
    files = find_recordings(root)
    table_problems: list[str] = []
    if labels is None:
        names = [f.relative_to(root).as_posix() for f in files if not is_label_table(f, columns)]
        table = pd.DataFrame({"file": sorted(names, key=_numbers_in)})
    else:
        if not isinstance(labels, pd.DataFrame):
            labels = Path(labels) if Path(labels).exists() else root / labels
            files = [file for file in files if not file.samefile(labels)]
        table, table_problems = read_labels(labels, columns, wear_unit, wear_reduce)
    if table.empty:
        raise ValueError(f"Found no cuts: {root} has no recordings, or the labels have no rows.")

    matched, match_problems = match_files(table, files, root)
    table["file"] = pd.Series(matched, index=table.index, dtype=object)
    table = table[table["file"].notna()]
    listed = list(dict.fromkeys(table["file"]))
    strays = [
        f'{file} has no row. Add one, with the wear empty if unknown, or pass unlisted="ignore".'
        for file in (unlisted_files(files, listed, columns) if unlisted == "error" else [])
    ]
    options = {"channels": channels, "fs": fs, "variable": variable, "time_column": time_column}
    recordings, read_problems = (
        read_cached(root, listed, progress, **options) if listed else ({}, [])
    )
    rate, names, mixed = _common_format(recordings, channel_names)
    row_problems = _check_rows(table)
    data = [
        _excerpt(row, cut, recordings[cut["file"]].signal, rate, row_problems)
        for row, cut in zip(table.index, table.to_dict("records"), strict=True)
        if cut["file"] in recordings and rate
    ]
    raise_problems(root, table_problems, match_problems, strays, row_problems, read_problems, mixed)

    wear = np.array(table.get("wear", np.full(len(table), np.nan)), dtype=float)
    target = numbers_or_text(table["class"]) if "class" in table else None
    if target is None and thresholds is None:
        n_stages = min(3, len(np.unique(wear[~np.isnan(wear)])))
        thresholds = tuple(WearStager(n_stages).fit(wear).thresholds_.tolist()) if n_stages else ()
    return make_bunch(
        data,
        _context(table, root),
        wear=wear,
        target=target,
        thresholds=thresholds if target is None else None,
        fs=rate,
        channel_names=names,
        description=f"{len(data)} cuts from the folder {root.name}.",
        files=list(table["file"]),
    )


def _common_format(
    recordings: dict[Path, Bunch], channel_names: list[str] | None
) -> tuple[float, list[str], list[str]]:
    """Return the rate and the channels of most files, and how the other files differ."""
    if not recordings:
        return 0.0, [], []
    rates = Counter(one.fs for one in recordings.values() if one.fs)
    rate = rates.most_common(1)[0][0] if rates else 0.0
    names = Counter(tuple(one.channel_names) for one in recordings.values()).most_common(1)[0][0]
    problems = [] if rate else ["The files carry no sampling rate. Pass fs."]
    for file, one in recordings.items():
        if rate and not (one.fs and Rate(one.fs).agrees_with(Rate(rate))):
            problems.append(
                f"{file} has {f'a rate of {one.fs:g} Hz' if one.fs else 'no rate'}, and most files "
                f"{rate:g} Hz. Load each rate on its own, or pass fs for files with none."
            )
        if [n.casefold() for n in one.channel_names] != [n.casefold() for n in names]:
            problems.append(
                f"{file} has the channels {one.channel_names}, and most files {list(names)}. "
                "Select the common ones, by name, with channels=."
            )
    if channel_names is None:
        return rate, list(names), problems
    if len(channel_names) != len(names):
        problems.append(f"channel_names has {len(channel_names)} names for {len(names)} channels.")
    return rate, list(map(ChannelName, channel_names, names)), problems


def _check_rows(table: pd.DataFrame) -> list[str]:
    identity = [name for name in ("file", "start", "end") if name in table]
    problems = [
        f"{row} is a duplicate: an earlier row also labels {file}. Delete one, or give each its "
        "own start and end."
        for row, file in table["file"][table.duplicated(identity)].items()
    ]
    for name in ("tool", "age"):
        if name in table:
            problems += [
                f"{row} has no {name}. Fill it in." for row in table.index[table[name].isna()]
            ]
    tools = pd.Series(table.get("tool", []), dtype=str).dropna().drop_duplicates()
    if (alike := tools[tools.str.casefold().duplicated(keep=False)]).size:
        problems.append(f"The tools {list(alike)} differ only in letter case. Spell each one way.")
    return problems


def _excerpt(row: str, cut: dict, signal: np.ndarray, fs: float, problems: list[str]) -> np.ndarray:
    length = signal.shape[1] / fs
    start, end = (
        np.nan_to_num(cut.get("start", 0)),
        np.nan_to_num(cut.get("end", length), nan=length),
    )
    # An end that was rounded up to the millisecond is still the recording's end.
    if (
        not 0 <= round(start * fs) < round(end * fs)
        or start >= length
        or end > length + 1e-3 + 1 / fs
    ):
        problems.append(
            f"{row} runs from {start:g} s to {end:g} s, but {cut['file']} lasts {length:g} s. "
            "Correct start and end."
        )
    return signal[:, round(start * fs) : round(end * fs)]


def _context(table: pd.DataFrame, root: Path) -> pd.DataFrame:
    """Return each cut's tool, age and conditions."""
    table = table.reset_index(drop=True)
    paths = [file.relative_to(root) for file in table["file"]]
    tool = table.get(
        "tool", pd.Series([p.parent.as_posix() if p.parent.name else root.name for p in paths])
    )
    # Tools 1.1 and 1.10 differ, so only plain integers become numbers.
    tool = tool.astype(int) if tool.str.fullmatch(r"0|[1-9]\d{0,8}").all() else tool.astype(str)
    age = table.get("age")
    if age is None:
        starts = table.get("start", pd.Series(0.0, table.index)).fillna(0)
        order = sorted(table.index, key=lambda i: (_numbers_in(paths[i].as_posix()), starts[i]))
        age = tool[order].groupby(tool).cumcount() + 1.0
    roles = ["file", "tool", "age", "wear", "class", "start", "end"]
    return pd.DataFrame({"tool": tool, "age": age}).join(table.drop(columns=roles, errors="ignore"))


def _numbers_in(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name.rpartition(".")[0])]
