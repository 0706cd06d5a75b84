"""Load a folder of recordings and a table of labels."""

import math
import re
import warnings
from itertools import compress
from os import PathLike
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .. import WearStager
from .._core.compat import StrOptions, validate_params
from .._core.reading import RATE_TOLERANCE
from .._core.recording import ChannelName
from ..io.cache import read_cached
from ..io.labels import list_cuts
from ._bunch import make_bunch
from ._problems import MAX_LISTED, raise_problems

# Running in ends near 0.1 mm, and ISO 3685 and ISO 8688 end a tool's life at 0.3 mm.
DEFAULT_THRESHOLDS = (0.1, 0.3)
# An end that was rounded up to the millisecond is still the recording's end.
ROUNDING_SECONDS = 1e-3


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
    root = Path(path)
    listed = list_cuts(
        root,
        labels,
        columns=columns,
        encoding=encoding,
        wear_unit=wear_unit,
        wear_reduce=wear_reduce,
        unlisted=unlisted,
        restarts=restarts,
    )
    files = [root / file for file in listed.rows["file"]]
    recordings, skipped = read_cached(
        root,
        files,
        progress,
        channels=channels,
        fs=fs,
        variable=variable,
        time_column=time_column,
        time_unit=time_unit,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        skip_rows=skip_rows,
    )
    if not recordings:
        raise_problems(root, listed.problems, listed.unlisted, list(skipped.values()))
    if re.search(r"[*?\[]", " ".join(map(str, np.ravel(variable)))):
        _unnumber_channels(recordings)

    rate, names = _common_format(recordings, skipped)
    file_problems = list(skipped.values()) if on_error == "error" else []
    if not rate:
        file_problems.append("The files carry no sampling rate. Pass fs.")
    if channel_names is not None:
        if len(channel_names) != len(names):
            file_problems.append(
                f"channel_names has {len(channel_names)} names for {len(names)} channels."
            )
        names = list(map(ChannelName, channel_names, names))

    # The ages came from every row, so a skipped file moves no other cut's.
    is_kept = [file not in skipped for file in files]
    files = list(compress(files, is_kept))
    rows = listed.rows[is_kept].to_dict("index")
    data = [
        _excerpt(recordings[file].signal, rate, row, rows[row], listed.problems)
        for file, row in zip(files, rows, strict=True)
        if rate
    ]
    raise_problems(root, listed.problems, listed.unlisted, file_problems)
    if skipped:
        reasons = list(skipped.values())[:MAX_LISTED]
        summary = f"Left out {len(skipped)} file(s), which the result's `skipped` lists:"
        warnings.warn("\n- ".join([summary, *reasons]), stacklevel=3)

    lives = listed.lives[is_kept]
    wear = lives.pop("wear").to_numpy(copy=True)
    target = None if listed.classes is None else listed.classes[is_kept]
    return make_bunch(
        data,
        lives,
        wear=wear,
        target=target,
        thresholds=_thresholds(thresholds, wear) if target is None else None,
        fs=rate,
        channel_names=names,
        description=f"{len(data)} cuts from the folder {root.name}.",
        files=files,
        skipped=skipped,
    )


def _thresholds(thresholds: Any, wear: np.ndarray) -> Any:
    if not isinstance(thresholds, str):
        return DEFAULT_THRESHOLDS if thresholds is None else thresholds
    n_stages = min(3, len(np.unique(wear[~np.isnan(wear)])))
    return tuple(WearStager(n_stages).fit(wear).thresholds_.tolist()) if n_stages else ()


def _unnumber_channels(recordings: dict[Path, Bunch]) -> None:
    """Write * for a file's own number in its channels' names, as in X097_DE and X098_DE."""
    split = {
        file: [re.split(r"(\d+)", name) for name in one.channel_names]
        for file, one in recordings.items()
    }
    # A file's number has the same place in all its channels, and is not in all the files.
    in_all_channels = [
        set.intersection(*map(set, map(enumerate, names))) for names in split.values()
    ]
    in_all_files = set.intersection(*in_all_channels)
    for (file, names), parts in zip(split.items(), in_all_channels, strict=True):
        if places := [place for place, text in parts - in_all_files if text.isdecimal()]:
            for name in names:
                name[min(places)] = "*"
            recordings[file].channel_names = list(map("".join, names))


def _common_format(
    recordings: dict[Path, Bunch], problems: dict[Path, str]
) -> tuple[float, list[str]]:
    """Return the rate and the channels of most files, and note how each other file differs."""
    rate = mode([one.fs for one in recordings.values() if one.fs] or [0])
    names = list(mode(tuple(one.channel_names) for one in recordings.values()))
    for file, one in recordings.items():
        if not math.isclose(one.fs or 0, rate, rel_tol=RATE_TOLERANCE):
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


def _excerpt(signal: np.ndarray, fs: float, row: str, cut: dict, problems: list[str]) -> np.ndarray:
    """Return the samples from a cut's ``start`` to its ``end``. Either may be absent or NaN."""
    length = signal.shape[1] / fs
    start = np.nan_to_num(cut.get("start", 0))
    end = np.nan_to_num(cut.get("end", length), nan=length)
    first = round(start * fs)
    stop = round(end * fs)
    if not 0 <= first < min(stop, signal.shape[1]) or end > length + ROUNDING_SECONDS + 1 / fs:
        problems.append(
            f"{row} runs from {start:g} s to {end:g} s, but {cut['file']} lasts {length:g} s. "
            "Correct start and end."
        )
    return signal[:, first:stop]
