"""Read one recording, in any format, as channels and a rate."""

from contextlib import ExitStack
from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from .._core.checks import select_channels
from .._core.recording import ChannelName, as_recording
from .._core.resources import check_fits_in_memory
from ._acquisition import read_lvm, read_parquet, read_tdms, read_uff, read_wav
from ._arrays import read_hdf5, read_matlab, read_numpy
from ._clocks import split_off_clocks
from ._columns import EVERYTHING, Column, FileProblem, Options, Rate
from ._table import WORKBOOKS
from ._text import read_text, read_workbook
from ._time import rates_of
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
# How far a measured clock may be from the rate that its device was set to.
CLOCK_TOLERANCE = 0.01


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
        The channels, in the order wanted. Indices start at 0 and skip clocks and counters.
        A steadily rising column is a channel only if it is named here.
    fs : float, default=None
        The sampling rate in hertz, for a file that has none. One that contradicts it raises.
    variable : str or list of str, default=None
        Which MATLAB or NumPy variable, HDF5 data set, TDMS group, LVM segment or sheet to read,
        where a file has several. It may be a pattern, such as ``"X*_DE_time"``. A list, a pattern,
        or the name of a struct or group joins vectors as channels.
    time_column : "auto", "ignore", str, int or None, default="auto"
        The column that gives the rate. ``"auto"`` finds clocks and counters by their content, and
        none of them is a channel. ``"ignore"`` leaves them out unread, so a gap passes. ``None``
        says that there are none, and keeps rising columns as channels.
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
    if fs is not None and not 0 < fs < np.inf:
        raise ValueError(f"fs must be a positive number of hertz; got {fs!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}.")
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character; got {separator!r}.")
    if not isinstance(skip_rows or 0, Integral) or (skip_rows or 0) < 0:
        raise ValueError(f"skip_rows must be a number of rows; got {skip_rows!r}.")
    if time_unit is not None:
        unit_factor(time_unit, "time")
    if channels is not None:
        channels = [channels] if isinstance(channels, str | Integral) else list(channels)
    options = Options(
        channels, fs, variable, time_column, time_unit, encoding, separator, decimal, skip_rows or 0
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
    columns, clocks = split_off_clocks(columns, options)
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
    measured = rates_of(clocks, len(values), options.time_unit)
    rate = _settle_rate([c.rate for c in selected if c.rate], measured, options.fs)
    starts = {c.name: c.start for c in selected if c.start is not None}
    if rate and starts and (lag := max(starts.values()) - min(starts.values())) > 1 / rate:
        raise FileProblem(
            f"has channels that start at different times: {max(starts, key=starts.__getitem__)!r} "
            f"is {lag:.3g} s late. Select channels that start together."
        )

    check_fits_in_memory(len(chosen) * len(values), "The recording")
    signal = np.empty((len(chosen), len(values)), np.float32)
    for row, column in enumerate(selected):
        values = column.load(EVERYTHING) if row else values
        if len(values) != signal.shape[1] or len(values) == 0:
            raise FileProblem(
                f"has {signal.shape[1]} samples in channel {names[chosen[0]]!r} and {len(values)} "
                f"in {names[chosen[row]]!r}. Select channels of one length, which is not zero."
            )
        signal[row] = column.checked(values)
    # A channel keeps the name that it was asked for by, which a model may know it by.
    asked: list = channels or chosen
    pairs = zip(asked, chosen, strict=True)
    names = [one if type(one) in (str, ChannelName) else names[index] for one, index in pairs]
    return Bunch(signal=as_recording(signal, rate, names), fs=rate, channel_names=list(names))


def _settle_rate(stated: list[Rate], measured: list[Rate], fs: float | None) -> float | None:
    """Return the one rate that the file's statements, its clocks and the user agree on."""
    if measured:  # a bare step is less sure than any clock
        stated = [rate for rate in stated if not rate.assumed]
    sure = [rate for rate in stated + measured if not rate.assumed] + ([Rate(fs)] if fs else [])

    def in_another_unit(rate: Rate) -> bool:
        scaled = (Rate(rate.hertz * k, rate.uncertainty) for k in (1 / 60, 1e3, 1e6, 1e9))
        return rate.assumed and any(one.agrees_with(other) for one in scaled for other in sure)

    stated, measured = (
        [r for r in rates if not in_another_unit(r)] for rates in (stated, measured)
    )
    known = sorted(stated + measured, key=lambda rate: rate.uncertainty)
    for rate in known:
        slack = CLOCK_TOLERANCE * (bool(stated) and (rate in measured or known[0] in measured))
        if not Rate(rate.hertz, rate.uncertainty + slack).agrees_with(known[0]):
            raise FileProblem(
                f"has several sampling rates: {sorted({rate.hertz for rate in known})} Hz. Select "
                'channels of one rate; if a time column is wrong, pass time_column="ignore".'
            )
    if fs is not None and known and not any(rate.agrees_with(Rate(fs)) for rate in known):
        raise FileProblem(
            f"was sampled at {known[0].hertz:g} Hz, not at fs={fs:g}. Correct fs or leave it out; "
            "Resampler converts between rates."
        )
    return float(fs or known[0].hertz) if fs or known else None
