"""Hand the cuts' groups and weights to every nested step that can use them."""

from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .pipelines import is_search, steps_of

STACKS = StackingClassifier, StackingRegressor


def fit_with_groups(model: Any, X: Any, y: np.ndarray, groups: np.ndarray) -> Any:
    """Fit a clone of `model`, and hand `groups` to the nested steps that can use them."""
    model = clone(model)
    for step in steps_of(model):
        # Some, like stacking and calibration, keep groups from their splitters even under routing.
        if _splits_by_group(getattr(step, "cv", None)) and not _takes_groups(step):
            step.set_params(cv=list(step.cv.split(X, y, groups)))
    # Under routing, a stack hands all that it gets to its last estimator, which then fails.
    has_stack = any(isinstance(part, STACKS) for part in [model, *model.get_params().values()])
    routing = False if has_stack else _hides_a_taker(model) or None
    with config_context(enable_metadata_routing=routing):
        return model.fit(X, y, **groups_for_fit(model, groups))


def groups_for_fit(estimator: Any, groups: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arguments of ``estimator.fit`` that carry `groups`, with or without routing."""
    if get_config()["enable_metadata_routing"]:
        wanted = get_routing_for_object(estimator).consumes("fit", ["groups"])
        return {"groups": groups} if wanted else {}
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": groups
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key in groups_for_fit(step, groups)
        }
    if is_search(estimator):
        # A search keeps `groups` for its splitter, and passes the rest to its estimator.
        own = {"groups": groups} if _splits_by_group(estimator.cv) else {}
        nested = groups_for_fit(estimator.estimator, groups)
        return own | {key: groups for key in nested if key != "groups"}
    return {"groups": groups} if _takes_groups(estimator) else {}


def weights_for_fit(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Return the argument of ``estimator.fit`` that carries `weights` to its last step."""
    if get_config()["enable_metadata_routing"]:
        return {"sample_weight": weights}
    if is_search(estimator):
        return weights_for_fit(estimator.estimator, weights)
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": weights for key in weights_for_fit(last, weights)}
    return {"sample_weight": weights}


def _takes_groups(step: Any) -> bool:
    """Tell a step of ours, a search or a network that `groups` can be handed to by name."""
    splitter = getattr(getattr(step, "train_split", step if is_search(step) else None), "cv", None)
    return has_fit_parameter(step, "groups") or _splits_by_group(splitter)


def _hides_a_taker(model: Any) -> bool:
    """Tell whether a use for groups lies inside an estimator that only routing gets through."""
    if isinstance(model, Pipeline):
        return any(_hides_a_taker(step) for _, step in model.steps)
    if is_search(model):
        return _hides_a_taker(model.estimator)
    if _takes_groups(model) or not hasattr(model, "get_params"):
        return False
    return any(
        _takes_groups(part) or _splits_by_group(part) for part in model.get_params().values()
    )


def _splits_by_group(splitter: Any) -> bool:
    return hasattr(splitter, "get_metadata_routing") and bool(
        splitter.get_metadata_routing().consumes("split", ["groups"])
    )
