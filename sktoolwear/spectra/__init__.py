"""Power spectra: the steps that give them, and the formulas that other steps build on."""

from ._orders import NarrowBands, count_turns
from ._welch import MIN_AMPLITUDE, decibels, welch_power

__all__ = ["MIN_AMPLITUDE", "NarrowBands", "count_turns", "decibels", "welch_power"]
