"""Load a folder of recordings and a table of labels."""

import re
import warnings
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .. import WearStager
from .._core.compat import StrOptions, validate_params
from .._core.recording import ChannelName
from ..io._columns import Options, Rate
from ..io._units import unit_factor
from ..io.cache import read_cached
from ..io.labels import (
    Labels,
    check_columns,
    check_lives,
    find_recordings,
    is_label_table,
    match_files,
    numbers_in,
    numbers_or_text,
    read_labels,
    trace_lives,
    unlisted_files,
)
from ._bunch import make_bunch
from ._problems import MAX_LISTED, raise_problems

# Running in ends near 0.1 mm, and ISO 3685 and ISO 8688 end a tool's life at 0.3 mm.
DEFAULT_THRESHOLDS = (0.1, 0.3)


@validate_params(
    {
        "labels": [str, PathLike, pd.DataFrame, None],
        "wear_unit": [str, None],
        "wear_reduce": [StrOptions({"max", "mean", "median", "min"})],
        "thresholds": ["array-like", StrOptions({"em"}), None],
        "unlisted": [StrOptions({"error", "ignore"})],
        "restarts": [StrOptions({"error", "ignore"})],
        "on_error": [StrOptions({"error", "skip"})],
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
    time_unit: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int = 0,
    wear_unit: str | None = None,
    wear_reduce: str = "max",
    thresholds: tuple[float, ...] | str | None = None,
    unlisted: str = "error",
    restarts: str = "error",
    on_error: str = "error",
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
        A CSV or xlsx table with a row for each cut. It names each by ``file``, or by its number in
        ``cut``, and may have ``tool``, ``wear``, ``class``, ``age``, ``start`` and ``end``. Other
        columns are conditions. Without ``tool``, a row's sheet or its file's folder is its tool;
        without ``age``, the cut's number is its age. ``None`` loads every file, unlabelled.
    columns : dict, default=None
        Your header for each of those roles, such as ``{"tool": "Insert", "wear": ["A", "B"]}``, or
        ``None`` for a role that no column has. The keys ``"conditions"`` and ``"ignore"`` list
        columns to keep as conditions, whatever they look like, and to drop.
    fs : float, default=None
        The sampling rate in hertz, for files that carry none.
    channels, variable, time_column, time_unit, separator, decimal, skip_rows
        For the recordings, as in :func:`sktoolwear.io.read_signal`.
    encoding : str, default=None
        The encoding of the recordings and of the label table. ``None`` detects each one's.
    channel_names : list of str, default=None
        Names for the selected channels, in place of the files' own.
    wear_unit : str, default=None
        The unit of the readings, such as ``"um"`` or ``"inch"``. ``None`` takes it from the table,
        and otherwise means mm.
    wear_reduce : {"max", "mean", "median", "min"}, default="max"
        How several columns of wear, one for each cutting edge, become one.
    thresholds : tuple of float or "em", default=None
        Without a ``class`` column, the wear in mm at which each later stage of ``target`` begins.
        ``None`` is ``(0.1, 0.3)``. ``"em"`` finds three stages in all the loaded readings, with
        :class:`~sktoolwear.WearStager`.
    unlisted : {"error", "ignore"}, default="error"
        What to do about recordings that have no row.
    restarts : {"error", "ignore"}, default="error"
        What to do about a tool whose wear falls by much, or whose ages start again.
    on_error : {"error", "skip"}, default="error"
        What to do about a file that cannot be read, or has another rate or other channels than
        most. ``"skip"`` leaves its rows out, and warns.
    progress : bool, default=True
        Whether to show a progress bar in a terminal or notebook.

    Returns
    -------
    Bunch
        ``data``, a list of read-only, memory-mapped arrays in the table's order; ``target``,
        ``wear``, ``groups``, ``fs``, ``channel_names``, ``DESCR``, ``frame``, ``thresholds``,
        ``files``, and ``skipped``, a dict from each file left out to the reason. A cut without a
        reading has NaN as its wear and target.

    Examples
    --------
    >>> from sktoolwear.datasets import load_folder
    >>> cuts = load_folder("recordings", "wear.xlsx", wear_unit="um")  # doctest: +SKIP
    """
    root, named = Path(path), check_columns(columns)
    if wear_unit:
        unit_factor(wear_unit, "length")  # refuses an unknown one
    files = find_recordings(root)
    table_problems: list[str] = []
    row_problems: list[str] = []
    if labels is None:
        files = [file for file in files if not is_label_table(root / file, named)]
        files.sort(key=lambda file: numbers_in(file.rpartition(".")[0]))
        rows = pd.DataFrame({"file": files, "sheet": ""}, files)
        table = Labels(rows, rows[[]], rows[[]])
    else:
        if not isinstance(labels, pd.DataFrame):
            labels = Path(labels) if Path(labels).exists() else root / labels
            files = [file for file in files if not labels.samefile(root / file)]
        table = read_labels(labels, named, wear_unit, encoding, table_problems)
        rows = table.roles.assign(file=match_files(table.roles, files, root, named, row_problems))
        table = Labels(*(part[rows["file"].notna()] for part in table._replace(roles=rows)))
    if rows.empty:
        raise ValueError(f"Found no cuts: {root} has no recordings, or the labels have no rows.")
    rows = table.roles
    row_problems += _check_rows(rows)
    paths = {file: root / file for file in dict.fromkeys(rows["file"])}
    strays = [
        f"{root / file} has no row. Add one, with the wear empty if unknown, or pass "
        'unlisted="ignore".'
        for file in (unlisted_files(files, [*paths], root, named) if unlisted == "error" else [])
    ]
    # Lives come from every row, so that a skipped file moves no other cut's age.
    life_problems: list[str] = []
    if not (table_problems or row_problems):
        lives = trace_lives(table, root.name, named, wear_reduce, life_problems)
        if restarts == "error" and not life_problems:
            check_lives(lives, rows["file"], life_problems)

    options = Options(
        channels, fs, variable, time_column, time_unit, encoding, separator, decimal, skip_rows
    )
    recordings, skipped = read_cached(root, list(paths.values()), progress, **vars(options))
    if re.search(r"[*?\[]", " ".join(map(str, np.ravel(variable)))):
        _unnumber_channels(recordings)
    rate, names = _common_format(recordings, skipped)
    file_problems = list(skipped.values()) if on_error == "error" or not recordings else []
    if recordings and not rate:
        file_problems.append("The files carry no sampling rate. Pass fs.")
    if recordings and channel_names is not None:
        if len(channel_names) != len(names):
            file_problems.append(
                f"channel_names has {len(channel_names)} names for {len(names)} channels."
            )
        names = list(map(ChannelName, channel_names, names))

    kept = np.array([paths[file] not in skipped for file in rows["file"]], dtype=bool)
    data = [
        _excerpt(row, cut, recordings[paths[cut["file"]]].signal, rate, row_problems)
        for row, cut in zip(rows.index[kept], rows[kept].to_dict("records"), strict=True)
        if rate
    ]
    raise_problems(root, table_problems, row_problems, life_problems, strays, file_problems)
    if skipped:
        reasons = list(skipped.values())[:MAX_LISTED]
        summary = f"Left out {len(skipped)} file(s), which the result's `skipped` lists:"
        warnings.warn("\n- ".join([summary, *reasons]), stacklevel=3)

    wear = lives["wear"].to_numpy()[kept]
    target = numbers_or_text(rows["class"])[kept] if "class" in rows else None
    return make_bunch(
        data,
        lives[kept].drop(columns="wear"),
        wear=wear,
        target=target,
        thresholds=_thresholds(thresholds, wear) if target is None else None,
        fs=rate,
        channel_names=names,
        description=f"{len(data)} cuts from the folder {root.name}.",
        files=[paths[file] for file in rows["file"][kept]],
        skipped=skipped,
    )


def _thresholds(thresholds: Any, wear: np.ndarray) -> Any:
    if not isinstance(thresholds, str):
        return DEFAULT_THRESHOLDS if thresholds is None else thresholds
    n_stages = min(3, len(np.unique(wear[~np.isnan(wear)])))
    return tuple(WearStager(n_stages).fit(wear).thresholds_.tolist()) if n_stages else ()


def _unnumber_channels(recordings: dict[Path, Bunch]) -> None:
    """Write * for a file's own number in its channels' names, as in X097_DE and X098_DE."""
    # A file's number has the same place in all its channels, and is not in all the files.
    numbers = [
        set.intersection(*(set(enumerate(re.split(r"(\d+)", name))) for name in one.channel_names))
        for one in recordings.values()
    ]
    shared = set.intersection(*numbers) if numbers else set()
    for one, parts in zip(recordings.values(), numbers, strict=True):
        if places := [place for place, text in parts - shared if text.isdecimal()]:
            place = min(places)
            split = [re.split(r"(\d+)", name) for name in one.channel_names]
            one.channel_names = [
                "".join([*name[:place], "*", *name[place + 1 :]]) for name in split
            ]


def _common_format(
    recordings: dict[Path, Bunch], problems: dict[Path, str]
) -> tuple[float, list[str]]:
    """Return the rate and the channels of most files, and note how each other file differs."""
    rates = Counter(one.fs for one in recordings.values() if one.fs)
    namings = Counter(tuple(one.channel_names) for one in recordings.values())
    rate = max(rates, key=rates.__getitem__, default=0.0)
    names = list(max(namings, key=namings.__getitem__, default=()))
    for file, one in recordings.items():
        if rate and not (one.fs and Rate(one.fs).agrees_with(Rate(rate))):
            problems[file] = (
                f"{file} has {f'a rate of {one.fs:g} Hz' if one.fs else 'no rate'}, and most files "
                f"{rate:g} Hz. Load each rate on its own, or pass fs for files with none."
            )
        elif [n.casefold() for n in one.channel_names] != [n.casefold() for n in names]:
            problems[file] = (
                f"{file} has the channels {one.channel_names}, and most files {names}. "
                "Select the common ones, by name, with channels=."
            )
    return rate, names


def _check_rows(table: pd.DataFrame) -> list[str]:
    identity = [name for name in ("file", "start", "end") if name in table]
    problems = [
        f"{row} is a duplicate: an earlier row also labels {file}. Delete one, or give each its "
        "own start and end."
        for row, file in table["file"][table.duplicated(identity)].items()
    ]
    for name in ("tool", "age"):
        if name in table:
            empty = table[name].isna() | table[name].eq("")
            problems += [f"{row} has no {name}. Fill it in." for row in table.index[empty]]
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
