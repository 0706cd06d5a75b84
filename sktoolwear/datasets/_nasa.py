"""The NASA Ames milling data set."""

import io
import zipfile
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from sklearn.utils import Bunch

from .._core.checks import select_channels
from ..io.cache import cache_folder
from ._bunch import make_bunch

URL = "https://phm-datasets.s3.amazonaws.com/NASA/3.+Milling.zip"
CHECKSUM = "md5:4da3afb0aa50cb3dcdd8e20ed1ed1c7c"
CHANNELS = ("smcAC", "smcDC", "vib_table", "vib_spindle", "AE_table", "AE_spindle")
COLUMNS = {"case": "tool", "time": "age", "DOC": "DOC", "feed": "feed", "material": "material"}
N_TIMES = 9000
# The converter's range was ±10 V, so a run that leaves it is corrupt.
MAX_VOLTS = 10.5

DESCRIPTION = """\
Face milling with 16 tools, by A. Agogino and K. Goebel (BEST lab, UC Berkeley, 2007), from the
NASA Prognostics Data Repository. A run has 9,000 samples at 250 Hz of spindle current, vibration
and acoustic emission, in volts; smcDC clips in many runs. Wear is flank wear VB in mm. The
conditions are DOC (depth of cut, mm), feed (mm a revolution) and material (1 cast iron, 2 steel).
Two corrupt runs are left out."""


def load_nasa_milling(
    path: str | PathLike[str] | None = None,
    *,
    channels: list[int | str] | None = None,
    thresholds: tuple[float, ...] = (0.2, 0.7),
    include_unlabelled: bool = False,
) -> Bunch:
    """Load NASA's milling runs: 16 tools, 145 sound and labelled runs, six channels.

    Parameters
    ----------
    path : path, default=None
        ``mill.mat``, its folder or its zip archive. ``None`` downloads the archive once, verifies
        its checksum and keeps it in the cache folder.
    channels : list of int or str, default=None
        The channels to keep, in this order; ``None`` is all six.
    thresholds : tuple of float, default=(0.2, 0.7)
        The wear in millimetres at which each later stage of ``target`` begins.
    include_unlabelled : bool, default=False
        Whether to keep the runs without a wear reading. Their ``wear`` and ``target`` are NaN.

    Returns
    -------
    Bunch
        ``data`` of shape ``(n_cuts, n_channels, 9000)``, ``target``, ``wear``, ``groups``, ``fs``,
        ``channel_names``, ``DESCR`` and ``frame``.

    Examples
    --------
    >>> from sktoolwear.datasets import load_nasa_milling
    >>> load_nasa_milling().data.shape  # doctest: +SKIP
    (145, 6, 9000)
    """
    names = [CHANNELS[index] for index in select_channels(channels, CHANNELS, "The NASA data")]
    source = Path(path or pooch.retrieve(URL, CHECKSUM, "nasa-milling.zip", cache_folder()))
    runs = _read_runs(source / "mill.mat" if source.is_dir() else source)
    is_sound = runs[list(CHANNELS)].map(_is_sound).all(axis=1)
    runs = runs[is_sound & (runs["VB"].notna() | include_unlabelled)]
    wear = runs["VB"].to_numpy(dtype=float, copy=True)
    return make_bunch(
        np.array(runs[names].to_numpy().tolist(), dtype=np.float32),
        runs[list(COLUMNS)].rename(columns=COLUMNS).astype({"age": float}),
        wear=wear,
        thresholds=thresholds,
        fs=250.0,
        channel_names=names,
        description=DESCRIPTION,
    )


def _is_sound(samples: np.ndarray) -> bool:
    return len(samples) == N_TIMES and np.abs(samples).max() < MAX_VOLTS


def _read_runs(path: Path) -> pd.DataFrame:
    content = io.BytesIO(path.read_bytes())
    try:
        # The official archive holds mill.zip, which holds mill.mat.
        while content.getbuffer()[:2] == b"PK":
            archive = zipfile.ZipFile(content)
            name = min(n for n in archive.namelist() if Path(n).name in ("mill.mat", "mill.zip"))
            content = io.BytesIO(archive.read(name))
        runs = pd.DataFrame(loadmat(content, simplify_cells=True)["mill"])
        return runs[[*COLUMNS, "VB", *CHANNELS]]
    except (KeyError, IndexError, OSError, ValueError, MatReadError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} is not NASA's mill.mat or an archive of it, or is damaged ({error!r}). "
            "Call load_nasa_milling() without a path to download the data."
        ) from error
