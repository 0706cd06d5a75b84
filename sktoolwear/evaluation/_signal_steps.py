"""Fit a pipeline's signal steps for every fold, but transform a cut again only if that matters."""

from itertools import takewhile
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import CutInspector
from .._core.tables import INSPECTION, object_array
from .._core.transformer import CutTransformer


class SignalSteps:
    """The leading steps of `model` that treat each cut on its own; `rest` is what follows them.

    Segments and features mostly learn the same from every fold, and then give the same output. An
    inspector does not, but it only marks cuts, so just the marked ones are transformed again.
    """

    def __init__(self, model: Any, frame: pd.DataFrame) -> None:
        steps = [step for _, step in model.steps[:-1]] if isinstance(model, Pipeline) else []
        leading = list(takewhile(_is_shared, steps))
        self.steps = [step for step in leading if isinstance(step, CutTransformer)]
        self.rest = model[len(leading) :] if leading else model
        self.frame = frame
        # For each step, a digest of all that was learnt up to it, and its output for all cuts.
        self.latest: dict[int, tuple[str, pd.DataFrame]] = {}

    def run(self, train: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        """Return the input of `rest` for all cuts, from steps fitted to the `train` ones."""
        X = unmarked = self.frame
        digest = ""
        for number, step in enumerate(map(clone, self.steps)):
            if isinstance(step, CutInspector):
                X = _merge(train, step.fit_transform(X[train], y[train]), step.transform(X[~train]))
                unmarked = unmarked.assign(**{INSPECTION: object_array([None] * len(X))})
                continue
            digest = joblib.hash((digest, vars(step.fit(X[train], y[train]))))
            if self.latest.get(number, ("",))[0] != digest:
                self.latest[number] = digest, step.transform(unmarked)
            unmarked = self.latest[number][1]
            marked = X[INSPECTION].notna().to_numpy() if INSPECTION in X else np.False_
            X = (
                _merge(marked, step.transform(X[marked]), unmarked[~marked])
                if marked.any()
                else unmarked
            )
        return X


def _is_shared(step: Any) -> bool:
    if isinstance(step, CutInspector):
        return step.on_fault == "mark"
    return isinstance(step, CutTransformer) or step in (None, "passthrough")


def _merge(chosen: Any, these: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Put the `chosen` rows and the others back in their order."""
    positions = np.r_[np.flatnonzero(chosen), np.flatnonzero(~chosen)]
    return pd.concat([these, others]).iloc[positions.argsort()]
