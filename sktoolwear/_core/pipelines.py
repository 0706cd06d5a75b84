"""Look through pipelines and searches to the steps inside."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def is_search(estimator: Any) -> bool:
    """Tell a grid, random or halving search from other estimators."""
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def final_estimator(model: Any) -> Any:
    """Return what a model ends in, through any pipelines and searches. It need not be fitted."""
    if isinstance(model, Pipeline):
        return final_estimator(model[-1])
    return final_estimator(model.estimator) if is_search(model) else model


def steps_of(model: Any) -> list[Any]:
    """Return the steps of a Pipeline and of those inside it, or else the model itself."""
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps for inner in steps_of(step)]


def split_fitted(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers of a fitted model, through any search, and what they lead to."""
    if is_search(model):
        check_is_fitted(model, "best_estimator_")
        return split_fitted(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    inner, last = split_fitted(model[-1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + inner, last


def prepare(steps: list[Any], X: Any) -> Any:
    """Run some fitted transformers in turn."""
    for step in steps:
        X = step.transform(X)
    return X
