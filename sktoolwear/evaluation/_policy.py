"""What a tool-change policy costs."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.utils import check_consistent_length, check_scalar

from .._core.checks import as_numbers
from ._inputs import as_ages, as_flags

FIXED = "fixed interval"
# The standard deviation of the logarithms of tool lives, before any are known.
USUAL_LIFE_SPREAD = 0.25


def policy_cost(
    wear: Any, change: Any, tools: Any, ages: Any, limit: float, *, overrun_cost: float = 1.0
) -> pd.DataFrame:
    """Count the tool life that a policy leaves unused, and the tools that it runs past the limit.

    A tool is changed after the first cut that `change` marks. It costs the share of its life that
    is left unused, plus `overrun_cost` if it cuts past the limit at all.

    Parameters
    ----------
    wear : array-like of shape (n_cuts,)
        True wear. Gaps are interpolated by age, and a tool without any reading is left out.
    change : array-like of bool, of shape (n_cuts,)
        The policy's advice, such as that column of :func:`~sktoolwear.wear_report`.
    tools, ages : array-like of shape (n_cuts,)
        Each cut's tool, and its age at the cut's end.
    limit : float
        The wear limit.
    overrun_cost : float, default=1.0
        The cost of a tool that cuts past the limit, in whole tool lives.

    Returns
    -------
    DataFrame
        The rows ``"policy"`` and ``"fixed interval"``, which lets every tool cut up to the one age
        that is cheapest in hindsight. The columns are ``unused_life`` (the mean share of a life),
        ``cuts_past_limit`` (in all), ``cost`` (per tool), ``interval``, ``n_tools`` and
        ``overrun_share`` (of the tools).

    Notes
    -----
    A tool's life ends with its last cut before the wear reaches `limit`. If it never does, the age
    at the last reading, a lower bound, stands in for the life. Such a tool counts under every
    policy: it costs the share of that age that was left unused, and cannot overrun.

    Examples
    --------
    >>> from sktoolwear.evaluation import policy_cost
    >>> wear, change = [0.1, 0.2, 0.25, 0.28, 0.4], [False, False, True, True, True]
    >>> cost = policy_cost(wear, change, ["a"] * 5, [1, 2, 3, 4, 5], limit=0.3)
    >>> cost["unused_life"].to_dict()
    {'policy': 0.25, 'fixed interval': 0.0}
    """
    check_consistent_length(wear, change, tools, ages)
    lives = Lives(wear, tools, ages, limit, overrun_cost)
    interval = lives.best_interval()
    outcomes = {
        "policy": lives.outcome(lives.made_under(change)),
        FIXED: lives.outcome(lives.age <= interval),
    }
    table = totals(outcomes)
    table.insert(3, "interval", [np.nan, interval])
    return table


def totals(outcomes: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Sum up each policy's `Lives.outcome` over the tools."""
    rows = {
        policy: {
            "unused_life": tools["unused_life"].mean(),
            "cuts_past_limit": tools["cuts_past_limit"].sum(),
            "cost": tools["cost"].mean(),
            "n_tools": len(tools),
            "overrun_share": (tools["cuts_past_limit"] > 0).mean(),
        }
        for policy, tools in outcomes.items()
    }
    return pd.DataFrame.from_dict(rows, "index")


class Lives:
    """What each cut is worth, so that a policy is only the choice of the cuts that are made."""

    def __init__(self, wear: Any, tools: Any, ages: Any, limit: float, overrun_cost: float) -> None:
        self.overrun_cost = check_scalar(overrun_cost, "overrun_cost", Real, min_val=0)
        if not np.isfinite(overrun_cost):
            raise ValueError("overrun_cost must be a finite number of tool lives, such as 1.")
        self.tool, self.names = pd.factorize(np.asarray(tools), sort=True)
        if (self.tool < 0).any():
            raise ValueError(f"tools is empty at position {self.tool.argmin()}. Name every tool.")
        self.age = as_ages(ages, tools)
        wear = as_numbers(wear)
        is_bad = ~np.isfinite(self.age) | (self.age < 0)
        if is_bad.any():
            raise ValueError(
                f"ages is empty, infinite or negative at position {is_bad.argmax()}. Give every "
                "cut its tool's age."
            )
        if not (wear >= check_scalar(limit, "limit", Real)).any():
            raise ValueError(
                f"No tool's wear reaches limit={limit:g}. Check its unit, or lower it."
            )
        self.life = np.full(len(self.names), np.nan)
        # The share of its tool's life that a cut uses; whether it is past the limit, and the first.
        self.used = np.zeros(len(wear))
        self.is_past = np.zeros(len(wear), bool)
        self.is_first_past = np.zeros(len(wear), bool)
        # Of several readings at one age, interpolation takes the last, and so the highest.
        order = np.lexsort((wear, self.age, self.tool))
        for rows in np.split(order, np.bincount(self.tool).cumsum()):
            read = rows[~np.isnan(wear[rows])]
            if len(read):
                self._follow(rows, read, wear[read], limit)

    def made_under(self, change: Any) -> np.ndarray:
        """Return the cuts that are made if each tool is changed after its first marked cut."""
        marked = pd.Series(np.where(as_flags(change, "change"), self.age, np.inf))
        return self.age <= marked.groupby(self.tool).transform("min").to_numpy()

    def planned_interval(self, without: int) -> float:
        """Return the age to cut up to that is cheapest under a log-normal fit of the other lives.

        With ``z = (log(t) - mean) / spread``, cutting up to the age ``t`` costs on average::

            overrun_cost * Φ(z) + Φ(-z) - t * exp(spread ** 2 / 2 - mean) * Φ(-z - spread)
        """
        others = np.delete(self.life, without)
        logs = np.log(others[others > 0])
        if not len(logs):
            return 0.0
        # One or two lives say little of their spread, so a usual one counts as another sample.
        spread = np.sqrt(logs.var() + USUAL_LIFE_SPREAD**2 / len(logs))
        z = np.linspace(-4, 4, 801)
        unused = ndtr(-z) - np.exp(spread * z + spread**2 / 2) * ndtr(-z - spread)
        cheapest = z[np.argmin(self.overrun_cost * ndtr(z) + unused)]
        return float(np.exp(logs.mean() + spread * cheapest))

    def best_interval(self) -> float:
        """Return the lowest of the ages to cut up to that are cheapest in hindsight."""
        rows = ~np.isnan(self.life[self.tool])
        ages, position = np.unique(self.age[rows], return_inverse=True)
        added = (self.overrun_cost * self.is_first_past - self.used)[rows]
        # Rounding keeps a tie from being decided by the order of the sum.
        return float(ages[np.bincount(position, added).cumsum().round(9).argmin()])

    def outcome(self, made: np.ndarray) -> pd.DataFrame:
        """Return a row for each tool that has a reading, if just the cuts `made` are made."""
        unused = np.bincount(self.tool, self.used * ~made)
        n_past = np.bincount(self.tool, self.is_past & made).astype(int)
        cost = unused + self.overrun_cost * (n_past > 0)
        table = {"life": self.life, "unused_life": unused, "cuts_past_limit": n_past, "cost": cost}
        return pd.DataFrame(table, pd.Index(self.names, name="tool")).dropna()

    def _follow(self, rows: np.ndarray, read: np.ndarray, wear: np.ndarray, limit: float) -> None:
        """Value one tool's `rows`, in order of age, from the `wear` that was read on some."""
        age = self.age[rows]
        # Before its first reading, a tool wears from new.
        curve = np.interp(age, np.r_[0, self.age[read]], np.r_[0, wear])
        is_past = np.maximum.accumulate(curve >= limit)
        life = age[~is_past].max(initial=0) if is_past.any() else self.age[read[-1]]
        self.life[self.tool[rows[0]]] = life
        self.used[rows] = np.diff(age.clip(max=life), prepend=0) / (life or 1)
        self.is_past[rows] = is_past
        self.is_first_past[rows] = is_past.cumsum() == 1
