"""Scalograms whose columns are orders of the spindle speed."""

import math
from copy import copy
from typing import Any

import numpy as np

from .._core.checks import COUNT, POSITIVE, check_below_nyquist
from .._core.collection import CutCollection, Shape
from .._core.transformer import CutTransformer
from ..spectra import NarrowBands, count_turns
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
        Rows.
    level_weight : float, default=1.0
        As in :class:`CWTScalogram`.

    Attributes
    ----------
    orders_ : ndarray of shape (64,)
        Each column's order.
    scalogram_ : CWTScalogram
        Gives the rows; their frequencies are ``scalogram_.frequencies_``.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import OrderScalogram
    >>> noise = np.random.default_rng(0).normal(size=(2, 1, 8000))
    >>> OrderScalogram(fs=8000, rpm=1200).fit_transform(noise).shape
    (2, 2, 32, 64)
    """

    orders_: np.ndarray
    scalogram_: CWTScalogram
    columns_per_turn_: int
    narrow_bands_: NarrowBands
    input_layout = "signals"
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

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        bands = NarrowBands()
        self.narrow_bands_ = bands
        self.orders_ = bands.first_order + bands.order_step * np.arange(N_ORDERS)
        self.columns_per_turn_ = COLUMNS_PER_TURN
        self.scalogram_ = CWTScalogram(
            self.fs,
            fmin=0.4 * self.fs / 2**OCTAVES,
            n_scales=self.n_scales,
            level_weight=self.level_weight,
        ).fit(cuts.read(slice(0, 1)))

    def output_shape(self, shape: Shape) -> Shape:
        return 2 * shape[0], self.n_scales, len(self.orders_)

    def transform_cuts(self, cuts: CutCollection) -> Any:
        speeds = cuts.per_cut(self.rpm, "rpm")
        check_below_nyquist(max(speeds) / 60, self.fs, "rpm / 60")
        self.narrow_bands_.check_turns(cuts, speeds, self.fs)
        turns = count_turns(cuts, speeds, self.fs)
        return self._map_spans(
            cuts, lambda span: np.stack(list(map(self._image, cuts.read(span), turns[span])))
        )

    def _image(self, cut: np.ndarray, turns: float) -> np.ndarray:
        n_columns = min(math.ceil(turns * self.columns_per_turn_), cut.shape[-1])
        step = copy(self.scalogram_).set_params(n_columns=n_columns)
        scalogram = step.transform_batch(cut[None])[0]  # (n_channels, n_scales, n_columns)
        level = scalogram.mean(axis=-1, keepdims=True)
        changes = self.narrow_bands_.order_spectrum(
            scalogram - level, turns / n_columns, self.orders_
        )
        planes = np.stack(np.broadcast_arrays(changes, level), axis=1)
        return planes.reshape(self.output_shape(cut.shape))
