"""Honest comparison on unseen groups, and the metrics of tool condition monitoring."""

from ._backtest import backtest
from ._compare import compare
from ._importance import channel_importance
from ._metrics import (
    severe_recall_score,
    severe_recall_scorer,
    specificity_score,
    specificity_scorer,
    stage_report,
    wear_error_scorer,
)
from ._policy import policy_cost

__all__ = [
    "backtest",
    "channel_importance",
    "compare",
    "policy_cost",
    "severe_recall_score",
    "severe_recall_scorer",
    "specificity_score",
    "specificity_scorer",
    "stage_report",
    "wear_error_scorer",
]
