"""The PHM Society's 2010 milling data."""

import re
from itertools import repeat
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from ..io import read_signal
from ..io.cache import read_cached
from ._bunch import make_bunch
from ._problems import raise_problems

CHANNELS = ("force_x", "force_y", "force_z", "vibration_x", "vibration_y", "vibration_z", "ae_rms")
RPM = 10_400
N_TEETH = 3
FS = 50_000.0
FIRST_CUTS_OF_STAGES = (51, 176)

DESCRIPTION = """\
Dry milling with three-flute ball-nose cutters at 10,400 rpm, from the PHM Society's 2010 data
challenge. Each cut has force in N, vibration in g and acoustic-emission RMS in V, at 50 kHz. Wear
is the mean flank wear of the flutes in mm, and age is the cut's number."""


def load_phm2010(
    path: str | PathLike[str],
    *,
    tools: list[str] | None = None,
    thresholds: tuple[float, ...] | None = None,
    progress: bool = True,
) -> Bunch:
    """Load the PHM2010 cutters from your copy of the original files.

    The first call parses the text into a cache of about 6 MB a cut; later calls map that cache.

    Parameters
    ----------
    path : path
        A folder with ``c1_wear.csv`` and ``c_1_001.csv`` and so on, at any depth.
    tools : list of str, default=None
        The cutters, such as ``["c1", "c4"]``. ``None`` is all that have a wear file; the wear of
        the others is NaN.
    thresholds : tuple of float, default=None
        The wear in millimetres at which each later stage of ``target`` begins. ``None`` gives the
        Hi-MDTCN paper's stages, which are cut numbers: 1–50, 51–175 and 176–315.
    progress : bool, default=True
        Whether to show a progress bar in a terminal or notebook.

    Returns
    -------
    Bunch
        ``data``, a list of memory-mapped arrays of shape ``(7, n_times_i)``; ``target``, ``wear``,
        ``groups``, ``fs``, ``channel_names``, ``DESCR``, ``frame``, ``rpm`` and ``n_teeth``.

    Examples
    --------
    >>> from sktoolwear.datasets import load_phm2010
    >>> len(load_phm2010("phm2010").data)  # doctest: +SKIP
    945
    """
    root = Path(path)
    cuts: dict[tuple[str, int], Path] = {}
    wear_files: dict[str, Path] = {}
    for file in sorted(root.rglob("c*.csv")):
        if match := re.fullmatch(r"c_(\d)_(\d+)", file.stem):
            cuts.setdefault((f"c{match[1]}", int(match[2])), file)
        elif match := re.fullmatch(r"(c\d)_wear", file.stem):
            wear_files.setdefault(match[1], file)
    present = {tool for tool, _ in cuts}
    tools = sorted(present & set(wear_files)) if tools is None else tools
    if not tools or not present.issuperset(tools):
        raise FileNotFoundError(
            f"{root} lacks {tools or 'a cutter with both cuts and wear'}: it has cuts of "
            f"{sorted(present)} and wear files of {sorted(wear_files)}. Expected files such as "
            "c1/c1_wear.csv and c1/c1/c_1_001.csv, which the PHM Society offers."
        )
    keys = sorted(key for key in cuts if key[0] in tools)
    files = [cuts[key] for key in keys]
    recordings, problems = read_cached(root, files, progress, time_column=None)
    widths = [
        f"{file} has {len(recording.signal)} columns; a PHM2010 cut has 7."
        for file, recording in recordings.items()
        if len(recording.signal) != len(CHANNELS)
    ]
    raise_problems(root, list(problems.values()), widths)

    readings: dict[tuple[str, float], float] = {}
    for tool in set(tools) & set(wear_files):
        number, *flutes = read_signal(wear_files[tool], time_column=None).signal.astype(float)
        own = zip(repeat(tool), number)
        readings.update(zip(own, np.mean(flutes, axis=0), strict=True))
    table = pd.DataFrame(keys, columns=["tool", "age"]).astype({"age": float})
    return make_bunch(
        [recordings[file].signal for file in files],
        table,
        wear=np.array([readings.get(key, np.nan) for key in keys]) / 1000,
        target=np.digitize(table["age"], FIRST_CUTS_OF_STAGES) if thresholds is None else None,
        thresholds=thresholds,
        fs=FS,
        channel_names=CHANNELS,
        description=DESCRIPTION,
        rpm=RPM,
        n_teeth=N_TEETH,
    )
