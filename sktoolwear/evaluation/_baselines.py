"""The models that use no sensor, which a sensor model has to beat."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from .. import WearTracker
from .._core.groups import final_estimator
from ..wear import Tracker
from ._clock import StageClock, WearClock, clock_of
from ._inputs import as_ages


def baselines(
    models: Mapping[str, Any],
    classifies: bool,
    X: Any,
    groups: np.ndarray,
    ages: Any,
    conditions: Any,
) -> dict[str, tuple[Any, Any]]:
    """Return each baseline's estimator and its own input."""
    dummy = DummyClassifier() if classifies else DummyRegressor(strategy="median")
    entries = {"dummy": (dummy, np.zeros((len(groups), 1)))}
    trackers = [last for last in map(final_estimator, models.values()) if isinstance(last, Tracker)]
    clock, columns = clock_of(trackers[0] if trackers else WearTracker(random_state=0))
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(index=range(len(groups)))
    ages = frame.get(clock.age) if ages is None else ages
    if ages is None:
        if conditions is not None:
            raise ValueError("conditions are for the clock baseline, which also needs ages.")
        return entries

    if conditions is None:
        own = set(columns) - {clock.tool, clock.age, clock.measured}
        conditions = frame[[name for name in columns if name in own and name in frame]]
    table = _conditions(frame, conditions)
    clock.set_params(conditions=list(table), random_state=clock.random_state or 0)
    tools = np.asarray(frame.get(clock.tool, groups))
    table = table.assign(tool=tools, age=as_ages(ages, tools))
    if clock.measured is not None:
        table["reading"] = np.asarray(frame.get(clock.measured, np.nan))
        clock.set_params(measured="reading")
    clock.set_params(tool="tool", age="age")
    model = clock if trackers else StageClock(clock) if classifies else WearClock(clock)
    return entries | {"clock": (model, table)}


def _conditions(frame: pd.DataFrame, conditions: Any) -> pd.DataFrame:
    """Return the conditions as a table, under names that cannot clash with the clock's others."""
    are_names = isinstance(conditions, list) and all(isinstance(c, str) for c in conditions)
    if are_names and len(conditions) != len(frame):
        if missing := [name for name in conditions if name not in frame]:
            raise ValueError(f"conditions names {missing}, but X has the columns {list(frame)}.")
        conditions = frame[conditions]
    table = pd.DataFrame(conditions) if np.size(conditions) else frame[[]]
    if len(table) != len(frame):
        raise ValueError(
            f"conditions has {len(table)} rows for {len(frame)} cuts. Give a table with a row for "
            "each cut or, if X is a DataFrame, the names of its columns."
        )
    names = [f"condition {number}" for number in range(table.shape[1])]
    return table.set_axis(names, axis=1).reset_index(drop=True)
