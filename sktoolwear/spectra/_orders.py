"""Narrow bands of a spectrum without its level: in hertz, and in orders of the spindle speed."""

import math

import numpy as np

from .._core.collection import CutCollection
from .._core.stored import StoredComponent
from ._welch import welch_power


class NarrowBands(StoredComponent, kind="narrow bands"):
    """How power is shared out among bands. A step keeps one, so its model file has these values."""

    order_step: float = 0.25
    first_order: float = 0.5
    min_turns: float = 2
    # Sixteen turns in a window give each quarter-order band four bins.
    window_turns: float = 16
    max_window: int = 2**20
    # The envelope keeps this many samples in a cycle of the highest order.
    envelope_oversampling: float = 4
    # Of the mean square. It keeps the logarithm from dwelling on the signal's zero crossings.
    envelope_floor: float = 0.01
    min_share: float = 1e-10

    def shares(self, power: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return each band's share of all the bands' power, in decibels.

        `edges` are in cycles a sample. A bin that straddles one is divided between its two bands.
        """
        n_bins = power.shape[-1]
        position = (edges * 2 * (n_bins - 1) + 0.5).clip(0, n_bins)
        bins = position.astype(int).clip(max=n_bins - 1)
        running = power[..., : bins.max(initial=0) + 1].cumsum(axis=-1, dtype=float)
        bands = np.diff(running[..., bins] - (bins + 1 - position) * power[..., bins])
        total = bands.sum(axis=-1, keepdims=True)
        return 10 * np.log10((bands / np.where(total > 0, total, 1)).clip(self.min_share))

    def check_turns(self, cuts: CutCollection, speeds: list[float], fs: float) -> None:
        """Refuse a cut that is too short for orders."""
        turns = count_turns(cuts, speeds, fs)
        short = int(turns.argmin())
        if turns[short] < self.min_turns:
            raise ValueError(
                f"{cuts.name(short)} lasts {turns[short]:.2g} turns at rpm={speeds[short]:g}, and "
                f"orders need at least {self.min_turns}. Check the speed's unit, or use longer "
                "cuts; in a network's recipe, raise segment__max_duration."
            )

    def visible_orders(self, max_order: float, turns_per_sample: float) -> np.ndarray:
        """Return the centres of the order bands that lie wholly below half the sampling rate."""
        step = self.order_step
        highest = min(max_order, 0.5 / turns_per_sample - step / 2)
        return np.arange(self.first_order / step, highest // step + 1) * step

    def order_spectrum(
        self, x: np.ndarray, turns_per_sample: float, orders: np.ndarray
    ) -> np.ndarray:
        """Return the share of a centred signal's power in the band around each order."""
        size = np.clip(self.window_turns / turns_per_sample, 2, self.max_window)
        power = welch_power(x, 2 ** math.ceil(math.log2(size)))
        edges = np.r_[orders - self.order_step / 2, orders[-1] + self.order_step / 2]
        return self.shares(power, edges * turns_per_sample)

    def envelope_spectrum(
        self, x: np.ndarray, turns_per_sample: float, orders: np.ndarray
    ) -> np.ndarray:
        """Return the order spectrum of the logarithm of a centred signal's envelope."""
        highest = (orders[-1] + self.order_step / 2) * turns_per_sample  # cycles a sample
        block = int(np.clip(1 / (self.envelope_oversampling * highest), 1, x.shape[-1]))
        blocks = x[..., : x.shape[-1] // block * block].reshape(*x.shape[:-1], -1, block)
        energy = np.vecdot(blocks, blocks)
        typical = energy.mean(axis=-1, keepdims=True)
        envelope = np.log1p(energy / np.where(typical > 0, self.envelope_floor * typical, 1))
        envelope -= envelope.mean(axis=-1, keepdims=True)
        return self.order_spectrum(envelope, turns_per_sample * block, orders)


def count_turns(cuts: CutCollection, speeds: list[float], fs: float) -> np.ndarray:
    """Return the spindle's turns in each cut."""
    return np.array(cuts.shapes)[:, -1] / fs * speeds / 60
