"""From a live model to its tree."""

import copyreg
import sys
from dataclasses import replace
from pathlib import Path
from types import MethodType, NoneType
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats.distributions import rv_frozen

from .._core.compat import METADATA_REQUESTS
from .._core.recording import ChannelName
from .._core.stored import StoredComponent, is_in_package, stored_names
from ._build import check_no_method_is_replaced, is_ours, known_state, without_local_settings
from ._names import name_of, resolve
from ._tree import Named, Stored


def describe(model: Any) -> Any:
    """Return `model` as plain data. Arrays are shared with it, not copied."""
    # Each object is kept beside its node, so that no later one can take its id.
    seen: dict[int, tuple[Any, Any]] = {}

    def visit(value: Any) -> Any:
        if type(value) in (NoneType, bool, int, float, str) or isinstance(value, np.generic):
            return value
        if type(value) in (list, tuple):
            return type(value)(map(visit, value))
        if type(value) is dict:
            return {visit(key): visit(item) for key, item in value.items()}
        if isinstance(value, np.ndarray) and not (value.dtype.hasobject or np.ma.isMA(value)):
            return value
        if id(value) not in seen:
            node = _as_call(value) or _as_named(value) or _as_ours(value) or _as_reduced(value)
            seen[id(value)] = value, replace(node, **visit(vars(node)))
        return seen[id(value)][1]

    return visit(model)


def _as_call(value: Any) -> Stored | None:
    """Describe by a public constructor the types that pickle through private functions."""
    torch = sys.modules.get("torch")
    match value:
        case ChannelName():
            return Stored("channel", args=(str(value), value.source))
        case np.ma.MaskedArray():
            return Stored("numpy.ma.MaskedArray", args=(value.data, value.mask))
        case np.ndarray():
            return Stored("objects", args=(list(value.flat), value.shape))
        case np.dtype():
            return Stored("numpy.dtype", args=(value.descr if value.names else value.str,))
        case np.random.RandomState():
            return Stored("numpy.random.RandomState", value.get_state(legacy=False), ())
        case np.random.Generator():
            return Stored("numpy.random.Generator", args=(value.bit_generator,))
        case np.random.BitGenerator():
            return Stored(name_of(type(value)), value.state, ())
        case bytes():
            return Stored("builtins.bytes", args=(np.frombuffer(value, np.uint8),))
        case pd.Timestamp():
            return Stored("pandas.Timestamp", args=(value.isoformat(),))
        case Path():
            return Stored("pathlib.Path", args=(value.as_posix(),))
        case pd.Series():
            return Stored("pandas.Series", args=(value.array, value.index, None, value.name))
        case pd.Index():
            return Stored("pandas.Index", args=(value.tolist(),), kwargs={"name": value.name})
        case pd.api.extensions.ExtensionArray():
            return Stored("pandas.array", args=(value.tolist(), str(value.dtype)))
        case MethodType() if not isinstance(value.__self__, type):
            return Stored("types.MethodType", args=(value.__func__, value.__self__))
        case rv_frozen() if type(value.dist).__module__.startswith("scipy."):
            return Stored(f"scipy.stats.{value.dist.name}", args=value.args, kwargs=value.kwds)
        case _ if torch and isinstance(value, torch.nn.Parameter):
            return Stored("torch.nn.Parameter", args=(value.data, value.requires_grad))
        case _ if torch and isinstance(value, torch.Tensor):
            return Stored("torch.tensor", args=(value.numpy(force=True),))
    return None


def _as_named(value: Any) -> Named | None:
    """Describe a class or a function by its name, if that leads back to it."""
    if not (callable(value) and hasattr(value, "__name__")):
        return None
    name = name_of(value)
    if resolve(name) != value:
        raise ValueError(f"the name {name} now stands for something else than in the model")
    return Named(name)


def _as_ours(value: Any) -> Stored | None:
    cls = type(value)
    if isinstance(value, StoredComponent) and is_in_package(cls):
        return Stored(cls.kind, {name: getattr(value, name) for name in stored_names(cls)})
    if not is_ours(cls):
        return None
    check_no_method_is_replaced(cls, vars(value))
    parameters, fitted = known_state(cls, value.__getstate__())
    return Stored(name_of(cls), parameters | fitted)


def _as_reduced(value: Any) -> Stored | Named:
    """Follow the pickle protocol, which names a class and lists an object's contents."""
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return Named(f"{type(value).__module__.partition('.')[0]}.{reduced}")
    padded: tuple = (*reduced, None, None, None)
    create, args, state, elements, entries = padded[:5]
    if create is copyreg.__newobj__ or create.__name__ == "newObj":  # type: ignore[attr-defined]
        create = args[0]
        args = args[1:] or None
    if isinstance(value, METADATA_REQUESTS) and not isinstance(state["owner"], str):
        # A request points back to its estimator, but only to name it in messages.
        state = state | {"owner": type(state["owner"]).__name__}
    items = dict(entries) if entries else list(elements) if elements else None
    if isinstance(state, dict):
        state = without_local_settings(type(value), state)
    return Stored(name_of(create), state, args, items=items)
