"""Power spectra: the steps that give them, and the formulas that other steps build on."""

from ._orders import (
    MIN_TURNS,
    ORDER_STEP,
    band_shares,
    count_turns,
    order_edges,
    order_shares,
    visible_orders,
    window_size,
)
from ._welch import MIN_AMPLITUDE, decibels, welch_power

__all__ = [
    "MIN_AMPLITUDE",
    "MIN_TURNS",
    "ORDER_STEP",
    "band_shares",
    "count_turns",
    "decibels",
    "order_edges",
    "order_shares",
    "visible_orders",
    "welch_power",
    "window_size",
]
