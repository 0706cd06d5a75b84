"""The models that use no sensor, which a sensor model has to beat."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from .. import WearTracker
from .._core.pipelines import final_estimator
from ._age_baseline import TRACKERS, AgeClassifier, AgeRegressor, without_features
from ._inputs import as_ages


def baselines(
    models: list, classifies: bool, X: Any, groups: np.ndarray, ages: Any, conditions: Any
) -> dict[str, tuple]:
    """Return each baseline's estimator and its own input, under its name in the tables."""
    dummy = DummyClassifier() if classifies else DummyRegressor(strategy="median")
    entries = {"dummy": (dummy, np.zeros((len(groups), 1)))}
    trackers = [last for last in map(final_estimator, models) if isinstance(last, TRACKERS)]
    tracker, columns = without_features(trackers[0] if trackers else WearTracker())
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(index=range(len(groups)))
    if ages is None:
        ages = frame.get(tracker.age)
    if ages is None:
        if conditions is not None:
            raise ValueError("conditions are for the age baseline, which also needs ages.")
        return entries

    if conditions is None:
        others = [tracker.tool, tracker.age, tracker.measured, tracker.operation]
        conditions = frame[[name for name in columns if name in frame and name not in others]]
    table = _conditions(frame, conditions)
    tracker.set_params(conditions=list(table), random_state=tracker.random_state or 0)
    tools = np.asarray(frame.get(tracker.tool, groups))
    table[tracker.tool] = tools
    table[tracker.age] = as_ages(ages, tools)
    for name in {tracker.measured, tracker.operation} - {None}:
        table[name] = np.asarray(frame.get(name, np.nan))
    if trackers:
        model = tracker
    elif classifies:
        model = AgeClassifier(tracker)
    else:
        model = AgeRegressor(tracker)
    return entries | {"clock": (model, table)}


def _conditions(frame: pd.DataFrame, conditions: Any) -> pd.DataFrame:
    """Return the conditions as a table, renamed so that none is taken for the tool or its age."""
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
