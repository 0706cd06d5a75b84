"""Figures of signals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils import check_consistent_length

from .. import CutSegmenter, FFTSpectrum
from .._core.checks import as_labels, check_channels
from .._core.reading import check_rate, read_cuts, read_one
from ._axes import axes_or_new, literal, stage_colours


def plot_cut(
    signal: Any,
    fs: float,
    *,
    channel: int = 0,
    bounds: Any = None,
    ylabel: str = "Signal",
    ax: Axes | None = None,
) -> Axes:
    """Draw one channel of a cut, and shade its steady part.

    Parameters
    ----------
    signal : array of shape (n_channels, n_times) or (n_times,)
        The recording; also a result of :func:`~sktoolwear.io.read_signal`, or one row of a frame.
    fs : float
        Sampling rate in hertz.
    channel : int, default=0
        The channel to draw.
    bounds : (int, int), default=None
        The steady part in samples; ``None`` asks the default :class:`~sktoolwear.CutSegmenter`.
    ylabel : str, default="Signal"
        The channel's name and unit.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    cut = read_one(signal, fs, "plot_cut").items[0]
    (samples,) = _one_channel(cut, channel)
    parts = CutSegmenter(fs).find_parts([cut])[0] if bounds is None else [bounds]
    ax = axes_or_new(ax)
    ax.plot(np.arange(len(samples)) / fs, samples, linewidth=0.5)
    for number, (start, stop) in enumerate(parts):
        label = None if number else "Steady cutting"
        ax.axvspan(start / fs, stop / fs, color="C1", alpha=0.2, label=label)
    ax.set(xlabel="Time (s)", ylabel=literal(ylabel), xlim=(0, len(samples) / fs))
    ax.legend(loc="upper right")
    return ax


def plot_spectra(
    X: Any, y: Any, fs: float, *, channel: int = 0, n_fft: int = 1024, ax: Axes | None = None
) -> Axes:
    """Draw each stage's mean spectrum, to see which frequencies carry the wear.

    Parameters
    ----------
    X : DataFrame, array, or list or Series of arrays
        The cuts.
    y : array-like of shape (n_cuts,)
        Their stages or classes. Unlabelled cuts are skipped.
    fs : float
        Sampling rate in hertz.
    channel : int, default=0
        The channel to draw.
    n_fft : int, default=1024
        As in :class:`~sktoolwear.FFTSpectrum`.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    cuts = read_cuts(X)
    check_consistent_length(cuts.items, y)
    check_rate(cuts, fs, "plot_spectra")
    step = FFTSpectrum(fs, n_fft)
    spectra = step.fit_transform([_one_channel(cut, channel) for cut in cuts.items])
    stages = pd.Series(as_labels(y))
    ax = axes_or_new(ax)
    for stage, colour in stage_colours(y).items():
        mean = spectra[stages.isin([stage]), 0].mean(axis=0)
        ax.plot(step.frequencies_, mean, color=colour, linewidth=1, label=literal(stage))
    ax.set(xlabel="Frequency (Hz)", ylabel="Amplitude (dB)", xlim=(0, fs / 2))
    ax.legend(title="Stage")
    return ax


def plot_scalogram(
    signal: Any, fs: float, *, channel: int = 0, ax: Axes | None = None, **parameters: Any
) -> Axes:
    """Draw the scalogram of one channel of a cut.

    Parameters
    ----------
    signal : array of shape (n_channels, n_times) or (n_times,)
        The recording; also a result of :func:`~sktoolwear.io.read_signal`, or one row of a frame.
    fs : float
        Sampling rate in hertz.
    channel : int, default=0
        The channel to draw.
    ax : Axes, default=None
        Where to draw.
    **parameters
        Passed to :class:`~sktoolwear.CWTScalogram`.

    Returns
    -------
    Axes
        The axes.
    """
    from .. import CWTScalogram  # the only figure that needs torch

    samples = _one_channel(read_one(signal, fs, "plot_scalogram").items[0], channel)
    step = CWTScalogram(fs, **parameters)
    image = step.fit_transform([samples])[0, 0]
    times = (np.arange(image.shape[1]) + 0.5) * samples.shape[1] / fs / image.shape[1]
    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(times, step.frequencies_, image, vmin=np.quantile(image, 0.01))
    ax.figure.colorbar(mesh, ax=ax, label="Magnitude (dB)" if step.output == "db" else "Magnitude")
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", yscale="log")
    return ax


def _one_channel(cut: np.ndarray, channel: int) -> np.ndarray:
    return cut[check_channels([channel], len(cut), "[channel]")]
