"""Read one recording, in any format, as channels and a rate."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._base import check_fits_in_memory
from .._checks import select_channels
from .._recording import ChannelName, as_recording
from ._acquisition import read_lvm, read_parquet, read_tdms, read_wav
from ._arrays import read_hdf5, read_matlab, read_numpy
from ._columns import Column, FileProblem, Rate
from ._text import read_text
from ._time import rate_of, split_off_time

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".asc"], read_text),
    **dict.fromkeys([".npy", ".npz"], read_numpy),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], read_hdf5),
    ".parquet": read_parquet,
    ".mat": read_matlab,
    ".wav": read_wav,
    ".tdms": read_tdms,
    ".lvm": read_lvm,
}


def read_signal(
    path: str | PathLike[str],
    channels: list[int | str] | None = None,
    fs: float | None = None,
    *,
    variable: str | list[str] | None = None,
    time_column: str | int | None = "auto",
) -> Bunch:
    r"""Read a recording from text, Parquet, NumPy, MATLAB, HDF5, WAV, TDMS or LVM.

    Parameters
    ----------
    path : path
        The file; its extension tells the format.
    channels : list of str or int, default=None
        The channels, in the order wanted. Indices start at 0 and skip the time column.
    fs : float, default=None
        The sampling rate in hertz, for a file that has none. One that contradicts it raises.
    variable : str or list of str, default=None
        Which MATLAB or NumPy variable, HDF5 data set, TDMS group or LVM segment to read, where a
        file has several. A list, or the name of a struct or group, joins vectors as channels.
    time_column : "auto", str, int or None, default="auto"
        The column that holds the time and so is no channel. ``"auto"`` knows the usual names and a
        steadily rising first column without a name; ``None`` says that there is none.

    Returns
    -------
    Bunch
        ``signal``, float32 of shape ``(n_channels, n_times)``; ``fs``, or ``None`` if unknown; and
        ``channel_names``, which are ``ch0``, ``ch1`` and so on where the file has none. The
        array itself knows both too, so a model refuses it, or this whole result, at another rate.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sktoolwear.io import read_signal
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "cut.csv")
    ...     _ = path.write_text("Time;Fx;Fy\n0,000;1,5;7\n0,001;2,5;8\n0,002;3,5;9\n")
    ...     recording = read_signal(path, channels=["Fy", "Fx"])
    >>> recording.fs, recording.signal.tolist()
    (1000.0, [[7.0, 8.0, 9.0], [1.5, 2.5, 3.5]])
    """
    path = Path(path)
    if fs is not None and not 0 < fs < np.inf:
        raise ValueError(f"fs must be a positive number of hertz; got {fs!r}.")
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"{path} has an unknown extension. These can be read: {sorted(READERS)}.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty. Export it again.")
    try:
        with ExitStack() as open_files:
            columns = reader(path, open_files, variable, channels)
            return _assemble(columns, channels, fs, time_column)
    except FileProblem as problem:
        raise ValueError(f"{path} {problem}") from None
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each format's library has errors of its own
        raise ValueError(
            f"{path} is truncated, damaged or not a {path.suffix} file ({error}). Export it again."
        ) from error


def _assemble(columns: list[Column], channels: Any, fs: float | None, time_column: Any) -> Bunch:
    columns, times = split_off_time(columns, time_column)
    if not columns:
        raise FileProblem("has no numeric channel.")
    names = [column.name or f"ch{index}" for index, column in enumerate(columns)]
    try:
        chosen = select_channels(channels, names, "")
    except ValueError as error:
        raise FileProblem(str(error).strip()) from None

    rates = [columns[index].rate for index in chosen] + [rate_of(time) for time in times]
    known = sorted((rate for rate in rates if rate), key=lambda rate: rate.uncertainty)
    if not all(rate.agrees_with(known[0]) for rate in known):
        raise FileProblem(
            f"has several sampling rates: {sorted({rate.hertz for rate in known})} Hz. Select "
            "channels of one rate; if the time column is wrong, pass time_column=None."
        )
    if fs is not None and known and not known[0].agrees_with(Rate(fs)):
        raise FileProblem(
            f"was sampled at {known[0].hertz:g} Hz, not at fs={fs:g}. Correct fs or leave it out; "
            "Resampler converts between rates."
        )

    signal = np.empty((len(chosen), 0), np.float32)
    for row, index in enumerate(chosen):
        values = columns[index].load()
        if row == 0:
            check_fits_in_memory(len(chosen) * len(values), "The recording")
            signal = np.empty((len(chosen), len(values)), np.float32)
        if len(values) != signal.shape[1] or len(values) == 0:
            raise FileProblem(
                f"has {signal.shape[1]} samples in channel {names[chosen[0]]!r} and {len(values)} "
                f"in {names[index]!r}. Select channels of one length, which is not zero."
            )
        signal[row] = values
    rate = fs or (known[0].hertz if known else None)
    rate = rate and float(rate)
    asked = chosen if channels is None else [channels] if np.isscalar(channels) else channels
    pairs = zip(asked, chosen, strict=True)
    names = [one if isinstance(one, ChannelName) else names[index] for one, index in pairs]
    return Bunch(signal=as_recording(signal, rate, names), fs=rate, channel_names=list(names))
