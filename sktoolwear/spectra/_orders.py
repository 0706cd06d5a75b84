"""Narrow bands of a spectrum without its level: in hertz, and in orders of the spindle speed."""

import math

import numpy as np

from .._core.collection import CutCollection
from ._welch import welch_power

ORDER_STEP, FIRST_ORDER = 0.25, 0.5
# Sixteen turns in a window give each quarter-order band four bins.
WINDOW_TURNS, MAX_WINDOW = 16, 2**20
# The envelope keeps this many samples in a cycle of the highest order.
ENVELOPE_OVERSAMPLING = 4
# Of the mean square. It keeps the logarithm from dwelling on the signal's zero crossings.
ENVELOPE_FLOOR = 0.01
MIN_SHARE = 1e-10
MIN_TURNS = 2


def count_turns(
    rows: CutCollection, speeds: list[float], fs: float, at_least: float = MIN_TURNS
) -> np.ndarray:
    """Return the spindle's turns in each cut, and refuse a cut with too few."""
    turns = np.array(rows.shapes)[:, -1] / fs * speeds / 60
    if turns[short := int(turns.argmin())] < at_least:
        raise ValueError(
            f"{rows.name(short)} lasts {turns[short]:.2g} turns at rpm={speeds[short]:g}, and "
            f"orders need at least {at_least}. Check the speed's unit, or use longer cuts; in a "
            "network's recipe, raise segment__max_duration."
        )
    return turns


def band_shares(power: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each band's share of all the bands' power, in decibels.

    `edges` are in cycles a sample. A bin that straddles one is divided between its two bands.
    """
    n_bins = power.shape[-1]
    position = (edges * 2 * (n_bins - 1) + 0.5).clip(0, n_bins)
    bins = position.astype(int).clip(max=n_bins - 1)
    running = power[..., : bins.max(initial=0) + 1].cumsum(axis=-1, dtype=float)
    bands = np.diff(running[..., bins] - (bins + 1 - position) * power[..., bins])
    total = bands.sum(axis=-1, keepdims=True)
    return 10 * np.log10((bands / np.where(total > 0, total, 1)).clip(MIN_SHARE))


def visible_orders(max_order: float, turns_per_sample: float) -> np.ndarray:
    """Return the centres of the order bands that lie wholly below half the sampling rate."""
    highest = min(max_order, 0.5 / turns_per_sample - ORDER_STEP / 2)
    return np.arange(FIRST_ORDER / ORDER_STEP, highest // ORDER_STEP + 1) * ORDER_STEP


def order_shares(x: np.ndarray, turns_per_sample: float, orders: np.ndarray) -> np.ndarray:
    """Return the order spectrum of a centred signal, followed by that of its log envelope."""
    edges = order_edges(orders) * turns_per_sample
    block = int(np.clip(1 / (ENVELOPE_OVERSAMPLING * edges[-1]), 1, x.shape[-1]))
    blocks = x[..., : x.shape[-1] // block * block].reshape(*x.shape[:-1], -1, block)
    energy = np.vecdot(blocks, blocks)
    typical = energy.mean(axis=-1, keepdims=True)
    envelope = np.log1p(energy / np.where(typical > 0, ENVELOPE_FLOOR * typical, 1))
    envelope -= envelope.mean(axis=-1, keepdims=True)
    spectra = [
        band_shares(welch_power(values, window_size(turns_per_sample * step)), edges * step)
        for values, step in ((x, 1), (envelope, block))
    ]
    return np.concatenate(spectra, axis=-1)


def order_edges(orders: np.ndarray) -> np.ndarray:
    """Return the edges of the bands around `orders`."""
    return np.r_[orders - ORDER_STEP / 2, orders[-1] + ORDER_STEP / 2]


def window_size(turns_per_sample: float) -> int:
    """Return the samples in a window that resolves the order bands."""
    return 2 ** math.ceil(math.log2(np.clip(WINDOW_TURNS / turns_per_sample, 2, MAX_WINDOW)))
