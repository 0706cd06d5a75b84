"""Carry what `find_engagement` found in one recording on to the frames that follow it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.stored import StoredComponent
from ._engagement import Engagement
from ._rules import Rules


@dataclass
class Idling(StoredComponent, kind="idling"):
    """The idle machine, as the telling channels hear it. Each array has a value for each of those.

    A frame's activity is the mean, over those channels, of the logarithm of its RMS about the
    resting level, over that of idling.
    """

    rules: Rules
    channels: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    # How far a cut moves the level, or zero where that is lost in the vibration; and its RMS.
    load: np.ndarray
    magnitude: np.ndarray
    # The share of the way by which an idle frame moves `level` and `spread`.
    rate: float
    threshold: float = 0.0
    # The threshold is this share of a typical cut's activity.
    threshold_share: float = 0.4
    # A level may drift by this share of the load while a cut hides it.
    slack: float = 0.15
    # In logarithms, later idling may lie this share of the way towards cutting.
    loudest_idling: float = 0.7

    @classmethod
    def of(cls, statistics: np.ndarray, found: Engagement, rules: Rules, rate: float) -> Self:
        """Learn from the frames' means and spreads, of shape ``(2, n_channels, n_frames)``."""
        channels = np.flatnonzero(found.is_telling)
        frames = statistics[:, channels]
        idle_level, idle_spread = np.median(frames[..., ~found.is_cutting], axis=-1)
        cutting_level, cutting_spread = np.median(frames[..., found.is_cutting], axis=-1)
        load = cutting_level - idle_level
        # A level without noise is a controller's: a flag follows the cut, a setpoint does not.
        with np.errstate(invalid="ignore"):
            explained = np.corrcoef(found.is_cutting, frames[0])[0, 1:] ** 2
        load *= ((idle_spread > 0) | (explained > 0.5)) & (np.abs(load) > cutting_spread)
        magnitude = np.hypot(cutting_spread, load)
        self = cls(rules, channels, idle_level, idle_spread, load, magnitude, rate)
        self.threshold = self.threshold_share * self._activity(self.magnitude)
        return self

    def is_cutting(self, level: np.ndarray, spread: np.ndarray) -> bool:
        """Judge the next frame by its means and spreads, and follow the drift of idling."""
        shift = level[self.channels] - self.level
        spread = spread[self.channels]
        slack = self.slack * np.abs(self.load)
        # A level that moves against the load is a standstill, or an offset that was set back.
        rise = np.maximum(np.sign(self.load) * shift - slack, 0)
        if self._activity(np.hypot(spread, rise)) > self.threshold:
            return True
        # Drift is slow, so only what is near idling moves it.
        change = spread - self.spread
        self.level = self.level + self.rate * shift * (np.abs(shift) < 2 * slack)
        self.spread = self.spread + self.rate * change * (np.abs(change) < self.spread / 2)
        return False

    def agrees_with(self, later: Self) -> bool:
        """Tell whether `later` idles below these cuts, and cuts above this idling."""
        _, ours, theirs = np.intersect1d(self.channels, later.channels, return_indices=True)
        idle = self._floor()[ours]
        contrast = (self.magnitude / self._floor())[ours]
        is_idle = later.spread[theirs] < idle * contrast**self.loudest_idling
        is_cut = later.magnitude[theirs] > idle * np.exp(self.threshold)
        return 2 * (is_idle & is_cut).sum() >= len(self.channels)

    def _floor(self) -> np.ndarray:
        silence = self.rules.silence_floor**0.5 * self.magnitude
        return np.maximum(self.spread, silence) + np.finfo(float).tiny

    def _activity(self, magnitude: np.ndarray) -> float:
        ratio = (magnitude / self._floor()).clip(1, self.rules.full_contrast)
        return np.log(ratio).mean()
