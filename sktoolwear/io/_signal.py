"""Read one recording, in any format, as channels and a rate."""

from contextlib import ExitStack
from itertools import filterfalse
from numbers import Integral
from operator import attrgetter
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.constants import giga, kilo, mega, minute
from sklearn.utils import Bunch

from .._core.checks import select_channels
from .._core.recording import ChannelName, as_recording
from .._core.resources import check_fits_in_memory
from ._acquisition import read_lvm, read_parquet, read_tdms, read_uff, read_wav
from ._arrays import read_hdf5, read_matlab, read_numpy
from ._columns import EVERYTHING, Column, FileProblem, Options, Rate
from ._measured import measure_rates
from ._table import WORKBOOKS
from ._text import read_text, read_workbook
from ._time_columns import split_off_times
from ._units import unit_factor

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".asc"], read_text),
    **dict.fromkeys([".npy", ".npz"], read_numpy),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], read_hdf5),
    **dict.fromkeys(WORKBOOKS, read_workbook),
    **dict.fromkeys([".uff", ".unv", ".uff58"], read_uff),
    ".parquet": read_parquet,
    ".mat": read_matlab,
    ".wav": read_wav,
    ".tdms": read_tdms,
    ".lvm": read_lvm,
}
# How far a measured rate may be from the one that its device was set to.
DEVICE_TOLERANCE = 0.01
# What multiplies a rate if its steps were not in seconds, but in minutes, ms, µs or ns.
OTHER_UNITS = (1 / minute, kilo, mega, giga)


def read_signal(
    path: str | PathLike[str],
    channels: list[int | str] | None = None,
    fs: float | None = None,
    *,
    variable: str | list[str] | None = None,
    time_column: str | int | None = "auto",
    time_unit: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int = 0,
) -> Bunch:
    r"""Read a recording from text, xlsx, Parquet, NumPy, MATLAB, HDF5, WAV, TDMS, LVM or UFF.

    Parameters
    ----------
    path : path
        The file; its extension tells the format.
    channels : list of str or int, default=None
        The channels, in the order wanted. Indices start at 0 and skip time columns and
        counters. A steadily rising column is a channel only if it is named here.
    fs : float, default=None
        The sampling rate in hertz, for a file that has none. One that contradicts it raises.
    variable : str or list of str, default=None
        Which MATLAB or NumPy variable, HDF5 data set, TDMS group, LVM segment or sheet to read,
        where a file has several. It may be a pattern, such as ``"X*_DE_time"``. A list, a pattern,
        or the name of a struct or group joins vectors as channels.
    time_column : "auto", "ignore", str, int or None, default="auto"
        The column that gives the rate. ``"auto"`` finds time columns and counters by their
        content, and none of them is a channel. ``"ignore"`` leaves them out unread, so a gap
        passes. ``None`` says that there are none, and keeps rising columns as channels.
    time_unit : str, default=None
        The unit of the time column or step, such as ``"ms"``, in place of what the file says.
    encoding : str, default=None
        The encoding of a text file. By default it is detected.
    separator : str, default=None
        The character between values; a space stands for any blanks. By default it is detected.
    decimal : {".", ","}, default=None
        The decimal mark. Once it is stated, the other mark may group thousands.
    skip_rows : int, default=0
        How many lines or rows to pass over at the top, before the header is looked for.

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
    skip_rows = skip_rows or 0
    if fs is not None and not 0 < fs < np.inf:
        raise ValueError(f"fs must be a positive number of hertz; got {fs!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}.")
    if not isinstance(skip_rows, Integral) or skip_rows < 0:
        raise ValueError(f"skip_rows must be a number of rows; got {skip_rows!r}.")
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character; got {separator!r}.")
    if time_unit is not None:
        unit_factor(time_unit, "time")
    if channels is not None:
        channels = [channels] if isinstance(channels, str | Integral) else list(channels)
    options = Options(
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
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"{path} has an unknown extension. These can be read: {sorted(READERS)}.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty. Export it again.")
    try:
        with ExitStack() as open_files:
            return _assemble(reader(path, open_files, options), options)
    except FileProblem as problem:
        raise ValueError(f"{path} {problem}") from None
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each format's library has errors of its own
        raise ValueError(
            f"{path} is truncated, damaged or not a {path.suffix} file ({error}). Export it again."
        ) from error


def _assemble(columns: list[Column], options: Options) -> Bunch:
    columns, times = split_off_times(columns, options)
    channels = options.channels
    if not columns:
        raise FileProblem("has no numeric channel. To keep rising columns, pass time_column=None.")
    names = [column.name or f"ch{index}" for index, column in enumerate(columns)]
    try:
        chosen = select_channels(channels, names, "")
    except ValueError as error:
        raise FileProblem(str(error).strip()) from None

    selected = [columns[index] for index in chosen]
    values = selected[0].load(EVERYTHING)
    n_times = len(values)
    stated = [column.rate for column in selected if column.rate]
    rate = _settle_rate(stated, measure_rates(times, n_times, options.time_unit), options.fs)
    if rate:
        _check_starts(selected, rate)

    check_fits_in_memory(len(chosen) * n_times, "The recording")
    signal = np.empty((len(chosen), n_times), np.float32)
    names = [names[index] for index in chosen]
    for row, column in enumerate(selected):
        values = column.load(EVERYTHING) if row else values
        if not 0 < len(values) == n_times:
            raise FileProblem(
                f"has {n_times} samples in channel {names[0]!r} and {len(values)} in "
                f"{names[row]!r}. Select channels of one length, which is not zero."
            )
        signal[row] = column.checked(values)
        # A channel keeps the name that it was asked for by, which a model may know it by.
        if channels and type(channels[row]) in (str, ChannelName):
            names[row] = channels[row]
    return Bunch(signal=as_recording(signal, rate, names), fs=rate, channel_names=list(names))


def _check_starts(columns: list[Column], rate: float) -> None:
    starts = sorted((c.start, c.name) for c in columns if c.start is not None)
    for start, name in starts:
        if (lag := start - starts[0][0]) > 1 / rate:
            raise FileProblem(
                f"has channels that start at different times: {name!r} is {lag:.3g} s late. "
                "Select channels that start together."
            )


def _settle_rate(stated: list[Rate], measured: list[Rate], fs: float | None) -> float | None:
    """Return the one rate that the file's statements, its time columns and the user agree on."""
    # A bare step is less sure than any time column.
    stated = [rate for rate in stated if not (rate.assumed and measured)]
    rates = stated + measured
    sure = [rate for rate in rates if not rate.assumed] + ([Rate(fs)] if fs else [])

    def is_in_another_unit(rate: Rate) -> bool:
        scaled = [Rate(rate.hertz * factor, rate.uncertainty) for factor in OTHER_UNITS]
        return rate.assumed and any(one.agrees_with(other) for one in scaled for other in sure)

    rates = list(filterfalse(is_in_another_unit, rates))
    if not rates:
        return fs and float(fs)
    best = min(rates, key=attrgetter("uncertainty"))
    slack = DEVICE_TOLERANCE if stated and measured else 0
    if not all(map(Rate(best.hertz, best.uncertainty + slack).agrees_with, rates)):
        raise FileProblem(
            f"has several sampling rates: {sorted({rate.hertz for rate in rates})} Hz. Select "
            'channels of one rate; if a time column is wrong, pass time_column="ignore".'
        )
    if fs and not any(map(Rate(fs).agrees_with, rates)):
        raise FileProblem(
            f"was sampled at {best.hertz:g} Hz, not at fs={fs:g}. Correct fs or leave it out; "
            "Resampler converts between rates."
        )
    return float(fs or best.hertz)
