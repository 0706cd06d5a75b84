"""Give a model other seeds, at any depth."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone


def reseeded(model: Any, repeat: int) -> Any:
    """Return a copy in which each ``random_state`` has a seed of its own for this repeat."""
    # A frozen estimator is its own clone, and must stay as the user left it.
    model = deepcopy(clone(model))
    _reseed(model, np.random.default_rng(repeat))
    return model


def _reseed(part: Any, rng: np.random.Generator) -> None:
    # get_params would miss the seeds of splitters, and of the estimators in a search's grid.
    if isinstance(part, list | tuple):
        for item in part:
            _reseed(item, rng)
    elif isinstance(part, dict):
        for name, value in part.items():
            # In a grid, a list of seeds is what the search chooses from.
            if str(name).split("__")[-1] == "random_state" and not np.iterable(value):
                part[name] = int(rng.integers(2**31))
            else:
                _reseed(value, rng)
    elif hasattr(part, "get_params") or hasattr(part, "random_state"):
        _reseed(vars(part), rng)
