"""Follow tools cut by cut."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from .._containers import object_series
from ._report import prepare, split_model, wear_report
from ._tracking import DEFAULT_RISK


class ToolMonitor:
    """Give each new cut's row of :func:`wear_report`, without processing any recording twice.

    The monitor keeps each tool's features. To survive a restart, store it with
    :func:`sktoolwear.io.save_model` or pickle.

    Parameters
    ----------
    model, limit, coverage, risk, thresholds
        As in :func:`wear_report`.

    Examples
    --------
    >>> from sktoolwear import ToolMonitor, make_wear_tracker_pipeline
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=3, n_cuts=10, random_state=0)
    >>> model = make_wear_tracker_pipeline(cuts.fs).fit(cuts.frame[:20], cuts.wear[:20])
    >>> monitor = ToolMonitor(model, limit=0.15)
    >>> bool(monitor.update(cuts.data[20], tool="T7", age=1)["change"])
    False
    """

    # For each tool, its cuts' features and their other columns.
    cuts_: dict[Hashable, tuple[np.ndarray, list[dict[str, Any]]]]

    def __init__(
        self,
        model: Any,
        limit: float,
        *,
        coverage: float = 0.9,
        risk: float = DEFAULT_RISK,
        thresholds: Any = None,
    ) -> None:
        split_model(model)
        self.model = model
        self.limit = limit
        self.coverage = coverage
        self.risk = risk
        self.thresholds = thresholds
        self.cuts_ = {}

    @property
    def tools(self) -> list[Hashable]:
        """The tools that are being followed."""
        return list(self.cuts_)

    def update(self, signal: Any = None, **columns: Any) -> pd.Series:
        """Take in one cut. If that fails, the monitor stays as it was.

        Parameters
        ----------
        signal : array of shape (n_channels, n_times), default=None
            The recording, or what :func:`~sktoolwear.io.read_signal` returned; ``None`` for a
            model that takes features.
        **columns
            The rest of the cut's row: ``tool``, ``age``, the conditions and any reading.

        Returns
        -------
        Series
            That cut's row of :func:`wear_report`.
        """
        steps, tracker = split_model(self.model)
        optional = {} if tracker.measured is None else {tracker.measured: np.nan}
        cut = pd.DataFrame([optional | columns])
        if signal is not None:
            cut["signal"] = object_series([signal])
        if unknown := set(columns) - set(getattr(self.model, "feature_names_in_", columns)):
            raise ValueError(f"The model was fitted without the column(s) {sorted(unknown)}.")
        cut = prepare(steps, cut)
        if missing := [name for name in tracker.feature_names_in_ if name not in cut]:
            raise ValueError(f"The cut lacks the column(s) {missing}. Pass each by its name.")
        context = cut[tracker.feature_names_in_].drop(columns=tracker.features_)
        context = context.to_dict("records")[0]
        tool, age = context[tracker.tool], context[tracker.age]
        features, earlier = self.cuts_.get(tool, (np.empty((0, len(tracker.features_))), []))
        features = np.vstack([features, cut[tracker.features_].to_numpy(float, na_value=np.nan)])
        contexts = [*earlier, context]
        report = self._report(features, contexts)
        if earlier and float(age) <= (latest := float(earlier[-1][tracker.age])):
            raise ValueError(
                f"Tool {tool!r} already has a cut at age {latest:g}, and this one is at {age}. "
                f"Give cuts in order; for a new edge use a new name, or call forget({tool!r})."
            )
        self.cuts_[tool] = features, contexts
        return report.iloc[-1]

    def add_reading(self, tool: Hashable, wear: float) -> pd.Series:
        """Record the wear measured after the tool's latest cut, and return that cut's row again.

        The reading corrects the tool's later cuts. One past the limit advises the change at once.
        """
        measured = split_model(self.model)[1].measured
        if measured is None:
            raise ValueError("The model takes no readings. Build it with measured=<column name>.")
        *earlier, latest = self._history(tool)
        cuts = self.cuts_[tool][0], [*earlier, latest | {measured: float(wear)}]
        report = self._report(*cuts)
        self.cuts_[tool] = cuts
        return report.iloc[-1]

    def forget(self, tool: Hashable) -> None:
        """Drop a tool's history, when it is scrapped or its name is to be used again."""
        self._history(tool)
        del self.cuts_[tool]

    def _report(self, features: np.ndarray, contexts: list[dict[str, Any]]) -> pd.DataFrame:
        tracker = split_model(self.model)[1]
        table = pd.DataFrame(features, columns=tracker.features_).join(pd.DataFrame(contexts))
        options = {"coverage": self.coverage, "risk": self.risk, "thresholds": self.thresholds}
        return wear_report(tracker, table, self.limit, **options)

    def _history(self, tool: Hashable) -> list[dict[str, Any]]:
        if tool not in self.cuts_:
            raise KeyError(f"Tool {tool!r} has no cuts. The monitor follows {self.tools}.")
        return self.cuts_[tool][1]
