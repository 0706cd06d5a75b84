"""Scalograms whose columns are orders of the spindle speed."""

import math
from typing import Any

import numpy as np

from .._core.checks import COUNT, POSITIVE, check_below_nyquist
from .._core.collection import CutCollection, Shape
from .._core.transformer import CutTransformer
from ..spectra import ORDER_STEP, band_shares, count_turns, order_edges, welch_power, window_size
from ._scalogram import CWTScalogram

N_ORDERS = 64
COLUMNS_PER_TURN = 64
OCTAVES = 6


class OrderScalogram(CutTransformer):
    """Show how often in a turn each frequency swells: ``(n, c, t)`` to ``(n, 2c, n_scales, 64)``.

    A damaged bearing or tooth rings at frequencies that do not depend on the speed, a number of
    times in each turn that does not either. So a fault keeps its place in this image at any speed.

    Each channel gives two planes, whose rows are those of a :class:`CWTScalogram` over the six
    octaves below ``0.4 * fs``. In the first, the columns are the orders 0.5, 0.75, ... 16.25, and
    a pixel is that order's share, in decibels, of the changes in its row. The second repeats each
    row's mean level in all columns.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    rpm : float or str
        Spindle speed in revolutions a minute, or the frame's column that holds it.
    n_scales : int, default=32
        CutCollection.
    level_weight : float, default=1.0
        As in :class:`CWTScalogram`.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import OrderScalogram
    >>> noise = np.random.default_rng(0).normal(size=(2, 1, 8000))
    >>> OrderScalogram(fs=8000, rpm=1200).fit_transform(noise).shape
    (2, 2, 32, 64)
    """

    _threaded = False
    _parameter_constraints = {
        "fs": [POSITIVE],
        "rpm": [POSITIVE, str],
        "n_scales": [COUNT],
        "level_weight": CWTScalogram._parameter_constraints["level_weight"],
    }

    def __init__(
        self, fs: float, rpm: float | str, n_scales: int = 32, *, level_weight: float = 1.0
    ) -> None:
        self.fs = fs
        self.rpm = rpm
        self.n_scales = n_scales
        self.level_weight = level_weight

    def output_shape(self, shape: Shape) -> Shape:
        return 2 * shape[0], self.n_scales, N_ORDERS

    def transform_cuts(self, rows: CutCollection) -> Any:
        speeds = rows.per_cut(self.rpm, "rpm")
        check_below_nyquist(max(speeds) / 60, self.fs, "rpm / 60")
        turns = count_turns(rows, speeds, self.fs)
        return self._map_spans(
            rows, lambda span: np.stack(list(map(self._image, rows.read(span), turns[span])))
        )

    def _image(self, cut: np.ndarray, turns: float) -> np.ndarray:
        n_columns = min(math.ceil(turns * COLUMNS_PER_TURN), cut.shape[-1])
        scalogram = CWTScalogram(
            self.fs,
            fmin=0.4 * self.fs / 2**OCTAVES,
            n_scales=self.n_scales,
            n_columns=n_columns,
            level_weight=self.level_weight,
        ).fit_transform(cut[None])[0]
        level, per_column = scalogram.mean(axis=-1, keepdims=True), turns / n_columns
        edges = order_edges(ORDER_STEP * np.arange(2, N_ORDERS + 2)) * per_column
        changes = band_shares(welch_power(scalogram - level, window_size(per_column)), edges)
        planes = np.stack(np.broadcast_arrays(changes, level), axis=1)
        return planes.reshape(self.output_shape(cut.shape))
