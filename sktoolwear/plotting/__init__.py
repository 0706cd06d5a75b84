"""Figures in physical units. Each function takes ``ax`` and returns the axes that it drew on.

For a confusion matrix, use :class:`sklearn.metrics.ConfusionMatrixDisplay`.
"""

from ._models import (
    plot_channel_importance,
    plot_comparison,
    plot_feature_importance,
    plot_genetic_search,
    plot_history,
)
from ._signals import plot_cut, plot_scalogram, plot_spectra
from ._wear import plot_wear_curve, plot_wear_track

__all__ = [
    "plot_channel_importance",
    "plot_comparison",
    "plot_cut",
    "plot_feature_importance",
    "plot_genetic_search",
    "plot_history",
    "plot_scalogram",
    "plot_spectra",
    "plot_wear_curve",
    "plot_wear_track",
]
