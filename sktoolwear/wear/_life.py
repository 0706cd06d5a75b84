"""Track the share of a tool's life that is used, from records of tool changes alone."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import truncnorm

from .._core.checks import labelled_r2
from ._cuts import SortedCuts
from ._tracking import Tracker
from ._uncertainty import normal_quantile

# A lower limit is far more likely a wear in millimetres than a share of a life.
MIN_LIMIT = 0.5


class LifeTracker(Tracker):
    """Estimate the share of its life that each tool has used, without any wear reading.

    It learns from which tools were changed because they were worn out. `X` is as for
    :class:`WearTracker`. Reports and monitors take it with ``limit=1``.

    Parameters
    ----------
    tool, age, conditions, random_state, features
        As in :class:`WearTracker`.

    Attributes
    ----------
    weights_, held_out_error_, feature_names_in_, features_
        As in :class:`WearTracker`.

    Notes
    -----
    This is :class:`WearTracker`'s model, with a cut's age over its tool's life in place of wear. A
    tool that was changed early, or is still in use, has a life longer than its last age. A first
    fit to the worn tools gives a distribution of its share at that age; the mean of the part below
    1 then labels it for a second fit. Only worn tools calibrate the intervals.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktoolwear import LifeTracker
    >>> lives = {"a": 8, "b": 10, "c": 12, "new": 5}
    >>> rows = [(tool, age, 1 + age / n) for tool, n in lives.items() for age in range(1, n + 1)]
    >>> cuts = pd.DataFrame(rows, columns=["tool", "age", "force"])
    >>> known = cuts[cuts["tool"] != "new"]
    >>> tracker = LifeTracker(random_state=0).fit(known, known["age"] == known["tool"].map(lives))
    >>> bool(tracker.predict(cuts)[-1] > 0.8)
    True
    """

    measured = None
    _most = 1.0

    def __init__(
        self,
        tool: str = "tool",
        age: str = "age",
        conditions: list[str] | None = None,
        random_state: Any = None,
        *,
        features: str | list[Any] = "all",
    ) -> None:
        self.tool = tool
        self.age = age
        self.conditions = conditions
        self.random_state = random_state
        self.features = features

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Learn from tool lives.

        Parameters
        ----------
        X : DataFrame
            A row for each cut.
        y : array-like of bool, of shape (n_cuts,)
            True on the last cut of each tool that was worn out, and false elsewhere.

        Returns
        -------
        self
            The fitted tracker.
        """
        cuts = self._read_training(X, y)
        cuts = replace(cuts, wear=self._shares(cuts, X))
        is_worn = ~np.isnan(cuts.wear)
        self._learn(X, cuts, is_worn)
        if not is_worn.all():
            forecast = self._forecast(cuts)
            spread = forecast.half_width(0.9)(0) / normal_quantile(0.9)
            bounds = (np.array([[0], [1]]) - forecast.wear) / spread
            last = np.searchsorted(cuts.tool, cuts.tool, side="right") - 1
            ends, position = np.unique(last, return_inverse=True)
            used = truncnorm.mean(*bounds[:, ends], forecast.wear[ends], spread[ends])
            shares = used[position] * cuts.age / cuts.age[last].clip(1e-30)
            self._learn(X, replace(cuts, wear=np.where(is_worn, cuts.wear, shares)), is_worn)
        return self

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Return R² of the share of life, over the cuts of the tools that were worn out."""
        predicted = self.predict(X)
        cuts, position = self.reader_.read(X, self._read_labels(X, y))
        return labelled_r2(self._shares(cuts, X)[position], predicted, sample_weight)

    def _read_labels(self, X: pd.DataFrame, y: Any) -> np.ndarray:
        labels = super()._read_labels(X, y)
        if not np.isin(labels, [0, 1]).all():
            raise ValueError(
                "y must be true on the last cut of each tool that was worn out, and false "
                "elsewhere. To learn from wear readings, use WearTracker."
            )
        return labels

    def _check_limit(self, limit: float) -> None:
        if not MIN_LIMIT < limit <= 1:
            raise ValueError(
                f"limit={limit!r} is no share of a life above {MIN_LIMIT}. A LifeTracker knows no "
                "millimetres: pass limit=1, or a little less to change tools earlier."
            )

    def _shares(self, cuts: SortedCuts, X: pd.DataFrame) -> np.ndarray:
        """Return each cut's age over its tool's life; NaN where that life has not ended."""
        ends = cuts.wear > 0
        last_age = cuts.per_tool(cuts.age).transform("max").to_numpy()
        if (is_early := ends & ((cuts.age < last_age) | (last_age == 0))).any():
            row = is_early.argmax()
            raise ValueError(
                f"y says that tool {self._tool_names(X)[cuts.tool[row]]} was worn out at age "
                f"{cuts.age[row]:g}, but its cuts reach {last_age[row]:g}. Mark only its last cut, "
                "at an age above 0, and give a new edge a new name."
            )
        if not ends.any():
            raise ValueError("y is true nowhere. Mark the last cut of each tool that was worn out.")
        return cuts.age / np.where(np.isin(cuts.tool, cuts.tool[ends]), last_age, np.nan)
