"""Tell whether two models' steps turn a recording into the same features."""

from numbers import Real
from types import FunctionType
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector

from .stored import StoredComponent, stored_names

# What a step notes about the frame that it was fitted on. Only a segmenter's least contrast can
# change a feature, and only that of a cut whose idling is in doubt.
FRAME_ATTRIBUTES = {"feature_names_in_", "channel_names_in_", "least_contrast_"}


def fingerprint(steps: list[Any]) -> str:
    """Return a hash of fitted steps, which saving and loading them does not change."""
    return joblib.hash(repr(_plain(steps)))


def _plain(value: Any) -> Any:
    match value:
        case Real():
            return float(value)
        case str():
            return str(value)
        case np.ndarray() if not value.dtype.hasobject:
            return joblib.hash(np.array(value, order="C"))
        case list() | tuple() | np.ndarray():
            return [_plain(item) for item in value if not _is_inspector(item)]
        case dict():
            return sorted((str(key), _plain(value[key])) for key in value.keys() - FRAME_ATTRIBUTES)
        case FunctionType():
            return id(value)  # a lambda has no pickle, and no fingerprint outlives its process
        case StoredComponent():
            return _plain({name: getattr(value, name) for name in stored_names(type(value))})
        case BaseEstimator():
            return type(value).__name__, _plain(value.__getstate__())
    return joblib.hash(value)


def _is_inspector(step: Any) -> bool:
    # It learns other limits from other cuts, but changes no sound cut's features.
    return isinstance(step, BaseEstimator) and is_outlier_detector(step)
