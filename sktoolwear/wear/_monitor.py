"""Follow tools cut by cut."""

import threading
from collections.abc import Hashable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from .._core.tables import INSPECTION, SIGNAL, object_array
from ._fingerprint import fingerprint
from ._history import RunningState
from ._record import Record
from ._report import prepare, split_model, wear_report
from ._stager import stages_of
from ._tracking import DEFAULT_RISK, Tracker


class ToolMonitor:
    """Give each new cut's row of :func:`wear_report`, without processing any recording twice.

    An update takes the same time at any age. The monitor keeps each tool's features; to survive a
    restart, store it with :func:`sktoolwear.io.save_model`. Threads may share it, and save it at
    any moment: their calls take turns. A call that fails leaves it as it was.

    Parameters
    ----------
    model, limit, coverage, risk, thresholds
        As in :func:`wear_report`. The monitor keeps a copy of the model; see :meth:`move_to`.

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
    # In the stored state alone: for each tool, its cuts' features and their other columns.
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
        self.limit = limit
        self.coverage = coverage
        self.risk = risk
        self.thresholds = thresholds
        self._lock = threading.RLock()
        self._records: dict[Hashable, Record] = {}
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
            The rest of the cut's row: ``tool``, ``age``, the conditions and any reading.

        Returns
        -------
        Series
            That cut's row of :func:`wear_report`.
        """
        with self._lock:
            steps, tracker = self._parts()
            table = prepare(steps, self._frame(signal, columns, tracker))
            if missing := _lacking(table, tracker):
                raise ValueError(f"The cut lacks the column(s) {missing}. Pass each by its name.")
            tool = table[tracker.tool].item()
            if not pd.api.types.is_hashable(tool):
                raise TypeError(f"A tool's name is text, a number or a tuple; got {tool!r}.")
            record = self._records.get(tool, Record())
            before = self._states(record)[1]
            row, after = self._row(table, before, len(record))
            cut = Record.of(table, tracker)
            age = cut.contexts[0][tracker.age]
            if record and float(age) <= (latest := float(record.contexts[-1][tracker.age])):
                if record.ends_as(cut, tracker.measured):
                    return self._revise(record, cut.contexts[0].get(str(tracker.measured)))
                raise ValueError(
                    f"Tool {tool!r} already has a cut at age {latest:g}, and this one is at {age}. "
                    f"Give cuts in order. If that age was wrong, call undo({tool!r}); for a new "
                    f"edge use a new name, or call forget({tool!r})."
                )
            record.features += cut.features
            record.contexts += cut.contexts
            record.states = (before, after)
            self._records[tool] = record
            return row

    def add_reading(self, tool: Hashable, wear: float) -> pd.Series:
        """Record the wear measured after the tool's latest cut, and return that cut's row again.

        The reading corrects the tool's later cuts. One past the limit advises the change at once.
        Another call replaces it, and NaN takes it back.
        """
        with self._lock:
            if self._parts()[1].measured is None:
                raise ValueError(
                    "The model takes no readings. Build it with measured=<column name>."
                )
            return self._revise(
                self._record(tool), np.nan if wear is None else float(wear), erases=True
            )

    def history(self, tool: Hashable) -> pd.DataFrame:
        """Return the tool's report so far, with its ages as the index."""
        with self._lock:
            tracker = self._parts()[1]
            table = self._record(tool).table(tracker.features_)
        options = {"coverage": self.coverage, "risk": self.risk, "thresholds": self.thresholds}
        report = wear_report(tracker, table, self.limit, **options)
        return report.set_index(pd.to_numeric(table[tracker.age]))

    def undo(self, tool: Hashable) -> None:
        """Take back the tool's latest cut, so that it can be sent again with the right age."""
        with self._lock:
            self._records[tool] = self._record(tool)[:-1]
            if not self._records[tool]:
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
        split_model(model)[1]._check_limit(self.limit)
        # The caller may fit theirs again, even while a thread is in an update.
        steps, tracker = split_model(model := deepcopy(model))
        recipe = fingerprint(steps)
        with self._lock:
            if self._records and recipe != self._recipe:
                raise ValueError(
                    "The new model's steps make other features than those that the monitor has "
                    "kept. Give the tools in service a new monitor, and send it their cuts again."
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
            self._records[tool] = Record(list(features), contexts)

    def _parts(self) -> tuple[list[Any], Tracker]:
        """Return the steps and the tracker. The model may have been replaced or fitted again."""
        steps, tracker = split_model(self.model)
        if tracker.reader_ is not self._reader:
            self.move_to(self.model)
        return steps, tracker

    def _frame(self, signal: Any, columns: dict[str, Any], tracker: Tracker) -> pd.DataFrame:
        if unknown := set(columns) - set(getattr(self.model, "feature_names_in_", columns)):
            raise ValueError(f"The model was fitted without the column(s) {sorted(unknown)}.")
        cells = ({} if tracker.measured is None else {tracker.measured: np.nan}) | columns
        frame = pd.DataFrame([cells])
        if signal is not None:
            frame[SIGNAL] = object_array([signal])
        return frame

    def _moved(self, record: Record, tracker: Tracker) -> Record:
        table = record.table(self._reader.features)
        for optional in {tracker.measured, INSPECTION} - {None, *table.columns}:
            table[optional] = np.nan
        if missing := _lacking(table, tracker):
            raise ValueError(
                f"The new model reads the column(s) {missing}, which the monitor has not kept. "
                "Give the tools in service a new monitor, and send it their cuts again."
            )
        return Record.of(table, tracker)

    def _states(self, record: Record) -> tuple[RunningState, RunningState]:
        """Return the state before and after the latest cut; after loading, replay the cuts once."""
        if record.settings != (settings := (self.limit, self.risk)):
            states: list[RunningState] = [{}, {}]
            for cuts in filter(len, [record[:-1], record[-1:]]):
                states.append(self._row(cuts.table(self._reader.features), states[-1], 0)[1])
            record.states = (states[-2], states[-1])
            record.settings = settings
        return record.states

    def _revise(self, record: Record, reading: Any, erases: bool = False) -> pd.Series:
        """Compute the latest cut's row again, with a reading if there is one."""
        latest = record[-1:]
        before = self._states(record)[0]
        if erases or pd.notna(reading):
            latest.contexts[0] = latest.contexts[0] | {str(self._reader.measured): reading}
        row, after = self._row(latest.table(self._reader.features), before, len(record) - 1)
        record.contexts[-1] = latest.contexts[0]
        record.states = (before, after)
        return row

    def _row(
        self, table: pd.DataFrame, state: RunningState, position: int
    ) -> tuple[pd.Series, RunningState]:
        """Return the report's last row, and the state that it leaves."""
        tracker = split_model(self.model)[1]
        columns, state = tracker._report(table, self.limit, self.coverage, self.risk, state)
        if self.thresholds is not None:
            columns["stage"] = stages_of(columns["wear"], self.thresholds)
        cells = [values[-1] for values in columns.values()]
        return pd.Series(cells, list(columns), object, position), state

    def _record(self, tool: Hashable) -> Record:
        if tool not in self._records:
            raise KeyError(f"Tool {tool!r} has no cuts. The monitor follows {self.tools}.")
        return self._records[tool]


def _lacking(table: pd.DataFrame, tracker: Tracker) -> list[Any]:
    present = set(table.columns.tolist())
    return [name for name in tracker.feature_names_in_ if name not in present]
