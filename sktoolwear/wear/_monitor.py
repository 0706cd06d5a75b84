"""Follow tools cut by cut."""

import threading
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from .._core.fingerprint import fingerprint
from .._core.pipelines import prepare
from .._core.stages import stages_of
from .._core.tables import INSPECTION, SIGNAL
from ._history import RunningState
from ._report import split_model, wear_report
from ._table import ACKNOWLEDGED, TableReader
from ._tracker import REPORT_COLUMNS, Tracker

Cells = dict[str, Any]


@dataclass
class ToolRecord:
    """What a monitor keeps of one tool: each cut's features, and its other columns."""

    features: list[np.ndarray] = field(default_factory=list)
    contexts: list[Cells] = field(default_factory=list)
    # The latest row, the tracker's state before and after it, and the settings that they hold for.
    # They can be computed again from the cuts, and so are never stored.
    row: Cells = field(default_factory=dict)
    before: RunningState = field(default_factory=dict)
    after: RunningState = field(default_factory=dict)
    settings: Any = None

    def table(self, feature_names: list[Any], cuts: slice = slice(None)) -> pd.DataFrame:
        """Return some of the cuts as the tracker takes them."""
        features = pd.DataFrame(np.array(self.features[cuts]), columns=feature_names)
        return pd.concat([features, pd.DataFrame(self.contexts[cuts])], axis=1)


class ToolMonitor:
    """Give each new cut's row of :func:`wear_report`, without processing any recording twice.

    An update takes the same time at any age. The monitor keeps each tool's features; to survive a
    restart, store it with :func:`sktoolwear.io.save_model`. Threads may share it, and save it at
    any moment: their calls take turns. A call that fails leaves it as it was.

    Parameters
    ----------
    model, limit, coverage, risk, overrun_cost, thresholds
        As in :func:`wear_report`. The monitor keeps a copy of the model; see :meth:`move_to`. If
        `limit` maps tools to limits, more can be added later, as in ``monitor.limit["T8"] = 0.2``.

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

    _recipe: str
    _reader: TableReader
    # In the stored state alone: for each tool, its cuts' features and their other columns.
    cuts_: dict[Hashable, tuple[np.ndarray, list[Cells]]]

    def __init__(
        self,
        model: Any,
        limit: Any,
        *,
        coverage: float = 0.9,
        risk: float | None = None,
        overrun_cost: float = 1.0,
        thresholds: Any = None,
    ) -> None:
        self.limit = limit
        self.coverage = coverage
        self.risk = risk
        self.overrun_cost = overrun_cost
        self.thresholds = thresholds
        self._lock = threading.RLock()
        self._records: dict[Hashable, ToolRecord] = {}
        self.move_to(model)

    @property
    def tools(self) -> list[Hashable]:
        """The tools that are being followed."""
        with self._lock:
            return list(self._records)

    def update(self, signal: Any = None, **columns: Any) -> pd.Series:
        """Take in one cut. The tool's latest cut may be sent again, and then counts once.

        Parameters
        ----------
        signal : array of shape (n_channels, n_times), default=None
            The recording, or what :func:`~sktoolwear.io.read_signal` returned; ``None`` for a
            model that takes features.
        **columns
            The rest of the cut's row: ``tool``, ``age``, the conditions and any reading. Any other
            column, such as a time or a part number, is passed through to :meth:`history`.

        Returns
        -------
        Series
            That cut's row of :func:`wear_report`.
        """
        with self._lock:
            steps, tracker = self._parts()
            cells = ({} if tracker.measured is None else {tracker.measured: np.nan}) | columns
            table = prepare(
                steps, self._frame(cells if signal is None else cells | {SIGNAL: signal})
            )
            self._reader.check_columns(table)
            made = dict(zip(table.columns.tolist(), table.to_numpy(object)[0], strict=True))
            tool = made[tracker.tool]
            record = self._current(tool) if tool in self._records else ToolRecord()
            row, after = self._row(table, record.after)

            context = cells | {name: made[name] for name in self._reader.columns}
            features = pd.Series([*map(context.pop, tracker.features_)]).to_numpy(
                float, na_value=np.nan
            )
            if self._is_sent_again(record, features, context):
                # It may bring a reading, or correct a column that is passed through.
                filled = {name: cell for name, cell in context.items() if pd.isna(cell) is not True}
                return self._revise(tool, filled)
            record.features.append(features)
            record.contexts.append(context)
            record.row = row
            record.before = record.after
            record.after = after
            record.settings = self._settings(tool)
            self._records[tool] = record
            return pd.Series(row, dtype=object, name=len(record.contexts) - 1)

    def add_reading(self, tool: Hashable, wear: float) -> pd.Series:
        """Record the wear measured after the tool's latest cut, and return that cut's row again.

        The reading corrects the tool's later cuts. One past the limit advises the change at once.
        Another call replaces it, and NaN takes it back.
        """
        with self._lock:
            measured = self._parts()[1].measured
            if measured is None:
                raise ValueError(
                    "The model takes no readings. Build it with measured=<column name>."
                )
            return self._revise(tool, {measured: np.nan if wear is None else float(wear)})

    def acknowledge(self, tool: Hashable) -> pd.Series:
        """Record that someone has looked at the tool and found it sound; return its row again.

        The present load becomes the tool's usual one, and earlier advice is withdrawn. If the wear
        itself still calls for a change, that is advised again: :meth:`add_reading` corrects it.
        """
        with self._lock:
            return self._revise(tool, {ACKNOWLEDGED: True})

    def history(self, tool: Hashable) -> pd.DataFrame:
        """Return the tool's report so far by age, with any columns that were passed through."""
        with self._lock:
            tracker = self._parts()[1]
            table = self._record(tool).table(tracker.features_)
        report = wear_report(tracker, table, thresholds=self.thresholds, **self._advice())
        return _with_given(report, table, tracker).set_index(pd.to_numeric(table[tracker.age]))

    def summary(self) -> pd.DataFrame:
        """Return each tool's age and latest row of :meth:`history`, the most urgent first.

        The tools to change come first, then those with a suspected breakage, and then the others
        by their remaining life.
        """
        with self._lock:
            tracker = self._parts()[1]
            records = list(map(self._current, self._records))
            tools = pd.Index(self.tools, name=tracker.tool, tupleize_cols=False)
            columns = [*REPORT_COLUMNS, *["stage"] * (self.thresholds is not None)]
            report = pd.DataFrame([record.row for record in records], tools, columns)
            latest = pd.DataFrame([record.contexts[-1] for record in records], tools)
        urgency = [report["remaining_life"], report["status"] != "breakage", ~report["change"]]
        report.insert(0, tracker.age, latest.get(tracker.age))
        return _with_given(report, latest, tracker).iloc[np.lexsort(urgency)]

    def undo(self, tool: Hashable) -> None:
        """Take back the tool's latest cut, so that it can be sent again with the right age."""
        with self._lock:
            record = self._record(tool)
            self._records[tool] = ToolRecord(record.features[:-1], record.contexts[:-1])
            if len(record.contexts) == 1:
                del self._records[tool]

    def forget(self, tool: Hashable) -> None:
        """Drop a tool's history, when it is scrapped or its name is to be used again."""
        with self._lock:
            self._record(tool)
            del self._records[tool]

    def move_to(self, model: Any) -> None:
        """Follow the same tools with another fitted model, as if it had seen all their cuts.

        The recordings are gone, so it must make its features as the present model does. The
        inspector's findings on earlier cuts stay as they were.
        """
        if not hasattr(self.limit, "keys"):
            split_model(model)[1]._check_limit(self.limit)
        # The caller may fit theirs again, even while a thread is in an update.
        steps, tracker = split_model(model := deepcopy(model))
        recipe = fingerprint(steps)
        with self._lock:
            if self._records and (recipe, tracker.operation) != (
                self._recipe,
                self._reader.operation,
            ):
                raise ValueError(
                    "The new model has other steps or operations than the monitor's features come "
                    "from. Give the tools in service a new monitor, and send it their cuts again."
                )
            self._records = {tool: self._moved(one, tracker) for tool, one in self._records.items()}
            self.model = model
            self._recipe = recipe
            self._reader = tracker.reader_

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            self._parts()
            state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
            records = self._records.items()
            return state | {"cuts_": {k: (np.array(v.features), v.contexts[:]) for k, v in records}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _records={})
        self.move_to(self.model)
        for tool, (features, contexts) in vars(self).pop("cuts_").items():
            self._records[tool] = ToolRecord(list(features), contexts)

    def _parts(self) -> tuple[list[Any], Tracker]:
        """Return the steps and the tracker. The model may have been replaced or fitted again."""
        steps, tracker = split_model(self.model)
        if tracker.reader_ is not self._reader:
            self.move_to(self.model)
        return steps, tracker

    def _frame(self, cells: Cells) -> pd.DataFrame:
        """Return a cut as the model takes it, without the columns that it has never seen."""
        known = {*getattr(self.model, "feature_names_in_", cells), SIGNAL, ACKNOWLEDGED}
        return pd.DataFrame([{name: cell for name, cell in cells.items() if name in known}])

    def _is_sent_again(self, record: ToolRecord, features: np.ndarray, context: Cells) -> bool:
        """Tell whether a cut is the tool's latest one. Raise if it is out of order."""
        reader = self._reader
        age = float(context[reader.age])
        operation = str(context.get(str(reader.operation)))
        # The earlier cuts that are no younger: without operations, at most the latest one.
        rivals = takewhile(lambda cut: float(cut[reader.age]) >= age, reversed(record.contexts))
        if not any(
            float(cut[reader.age]) > age or str(cut.get(str(reader.operation))) == operation
            for cut in rivals
        ):
            return False
        latest = record.contexts[-1]
        names = {*reader.columns} & context.keys() - {reader.measured, INSPECTION}
        pairs = [(latest[name], context[name]) for name in names]
        is_same = all((pd.isna(a) is pd.isna(b) is True) or (a == b) is True for a, b in pairs)
        if is_same and np.array_equal(features, record.features[-1], equal_nan=True):
            return True
        tool = context[reader.tool]
        raise ValueError(
            f"Tool {tool!r} already has a cut at age {float(latest[reader.age]):g}, and this one "
            f"is at {age:g}. Give cuts in order. If that age was wrong, call undo({tool!r}); for a "
            f"new edge use a new name, or call forget({tool!r}). Cuts may share an age only if "
            "the tracker's operation= tells them apart."
        )

    def _moved(self, record: ToolRecord, tracker: Tracker) -> ToolRecord:
        table = record.table(self._reader.features)
        for optional in {tracker.measured, INSPECTION} - {None, *table.columns}:
            table[optional] = np.nan
        if missing := [name for name in tracker.feature_names_in_ if name not in table]:
            raise ValueError(
                f"The new model reads the column(s) {missing}, which the monitor has not kept. "
                "Give the tools in service a new monitor, and send it their cuts again."
            )
        unused = set(self._reader.features) - set(tracker.feature_names_in_)
        contexts = table.drop(columns=[*tracker.features_, *unused]).to_dict("records")
        return ToolRecord(list(table[tracker.features_].to_numpy(float, na_value=np.nan)), contexts)

    def _advice(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("limit", "coverage", "risk", "overrun_cost")}

    def _settings(self, tool: Hashable) -> Any:
        """Return all that a tool's latest row depends on, besides its cuts and the model."""
        limit = self.limit.get(tool) if hasattr(self.limit, "keys") else self.limit
        return self._advice() | {"limit": limit, "thresholds": repr(self.thresholds)}

    def _current(self, tool: Hashable) -> ToolRecord:
        """Return a tool's record. After loading or under new settings, replay its cuts once."""
        record = self._record(tool)
        if record.settings != self._settings(tool):
            names = self._reader.features
            if len(record.contexts) > 1:
                record.before = self._row(record.table(names, slice(-1)), {})[1]
            record.row, record.after = self._row(
                record.table(names, slice(-1, None)), record.before
            )
            record.settings = self._settings(tool)
        return record

    def _revise(self, tool: Hashable, cells: dict[Any, Any]) -> pd.Series:
        """Change some cells of the tool's latest cut, and compute its row again."""
        record = self._current(tool)
        latest = ToolRecord(record.features[-1:], [record.contexts[-1] | cells])
        record.row, record.after = self._row(latest.table(self._reader.features), record.before)
        record.contexts[-1] = latest.contexts[0]
        return pd.Series(record.row, dtype=object, name=len(record.contexts) - 1)

    def _row(self, table: pd.DataFrame, state: RunningState) -> tuple[Cells, RunningState]:
        """Return the report's last row, and the state that it leaves."""
        columns, state = split_model(self.model)[1]._report(table, state, **self._advice())
        if self.thresholds is not None:
            columns["stage"] = stages_of(columns["wear"], self.thresholds)
        return {name: values[-1] for name, values in columns.items()}, state

    def _record(self, tool: Hashable) -> ToolRecord:
        self._parts()
        if tool not in self._records:
            raise KeyError(f"Tool {tool!r} has no cuts. The monitor follows {self.tools}.")
        return self._records[tool]


def _with_given(report: pd.DataFrame, cuts: pd.DataFrame, tracker: Tracker) -> pd.DataFrame:
    """Add the cuts' operation to their report, and the columns that the tracker does not read."""
    hidden = {*tracker.feature_names_in_, INSPECTION} - {tracker.operation}
    given = cuts.drop(columns=list(hidden), errors="ignore")
    return report.join(given.rename(columns={name: f"given_{name}" for name in report}))
