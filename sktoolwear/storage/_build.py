"""From a tree, whose names have been checked, to a live model."""

import inspect
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from .._core.compat import ESTIMATOR_SETTINGS
from .._core.recording import ChannelName
from .._core.stored import StoredComponent, is_in_package, stored_names
from ._names import is_trusted, resolve
from ._tree import Named, Stored, names_in, rewrite

COMPONENT_PARAMETER = re.compile(
    r"(?:module|criterion|optimizer|callbacks|dataset|iterator_train|iterator_valid)__.+"
)
# One names a compiler to run, and the other a folder of pickles to load. Neither changes an answer.
LOCAL_SETTING = re.compile(r"(?:.*__)?(?:compile|memory)(?:__.*)?")


def build(tree: Any) -> Any:
    """Return the objects that a tree describes."""
    # Parts are built before their owners, whose modules define them, so all is imported first.
    definitions = {name: resolve(name) for name in names_in(tree)}
    return rewrite(tree, lambda node: _build(node, definitions))


def is_ours(cls: Any) -> bool:
    """Tell our public estimators and the monitor from torch modules and users' subclasses."""
    return (
        isinstance(cls, type)
        and is_in_package(cls)
        and cls.__name__ in import_module("sktoolwear").__all__
        and not hasattr(cls, "_is_stored_whole")
    )


def known_state(cls: type, state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters and the fitted attributes that a class of ours knows, and no more."""
    signature = inspect.signature(cls).parameters
    names = set(signature)
    if any(one.kind is one.VAR_KEYWORD for one in signature.values()):
        # A network takes any keyword, and makes an attribute of it.
        names = set(cls(module=None).get_params(deep=False)) - {"compile"}
        names.update(filter(COMPONENT_PARAMETER.fullmatch, state))
    fitted = {*stored_names(cls), *ESTIMATOR_SETTINGS}
    return (
        {key: value for key, value in state.items() if key in names},
        {key: value for key, value in state.items() if key in fitted},
    )


def check_no_method_is_replaced(cls: type, names: Iterable[str]) -> None:
    """Refuse attributes that would be called in place of their class's methods."""
    for name in names:
        found = inspect.getattr_static(cls, name, None)
        is_method = hasattr(type(found), "__get__") and not hasattr(type(found), "__set__")
        if is_method and not isinstance(found, cached_property):
            raise ValueError(
                f"An attribute replaces the method {cls.__name__}.{name}. Delete the attribute, "
                "or override the method in a subclass."
            )


def without_local_settings(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Switch off `LOCAL_SETTING` in the state of another library's class, or of a subclass."""
    state = dict(state)
    if hasattr(cls, "torch_compile"):
        kept = {key: value for key, value in state.items() if not LOCAL_SETTING.fullmatch(key)}
        return kept | {"compile": False}
    if cls.__module__.startswith("sklearn."):
        if "memory" in state:
            state["memory"] = None
        for name in state.keys() & {"param_grid", "param_distributions"}:
            is_one = isinstance(state[name], Mapping)
            grids = [
                {key: value for key, value in grid.items() if not LOCAL_SETTING.fullmatch(key)}
                for grid in ([state[name]] if is_one else state[name])
            ]
            state[name] = grids[0] if is_one else grids
    return state


def _build(node: Stored | Named, definitions: dict[str, Any]) -> Any:
    if isinstance(node, Named):
        return definitions[node.name]
    if node.name == "channel":
        return ChannelName(*node.args or ())
    if node.name == "objects":
        items, shape = node.args or ()
        return np.fromiter(items, object, len(items)).reshape(shape)
    if node.name in StoredComponent.kinds:
        return _build_part(StoredComponent.kinds[node.name], node.state)
    create = definitions[node.name]
    return _build_ours(create, node.state) if is_ours(create) else _build_foreign(create, node)


def _build_part(cls: type[StoredComponent], state: dict[str, Any]) -> StoredComponent:
    part = cls.__new__(cls)
    for name in stored_names(cls):
        setattr(part, name, state[name] if name in state else getattr(cls, name))
    return part


def _build_ours(cls: type, state: dict[str, Any]) -> Any:
    """Call the constructor, so that a parameter which the file lacks takes its default there."""
    parameters, fitted = known_state(cls, state)
    model = cls(**parameters)
    _set_state(model, vars(model) | fitted)
    return model


def _build_foreign(create: Any, node: Stored) -> Any:
    state = node.state
    is_estimator = hasattr(create, "set_params")
    if is_estimator and not isinstance(state, dict | None) and is_trusted(node.name):
        raise ValueError(f"the state of {node.name} is no dict")
    if node.args is None or (is_estimator and is_trusted(node.name)):
        built = create.__new__(create)
    else:
        built = create(*node.args, **node.kwargs or {})
    if isinstance(state, dict):
        state = without_local_settings(type(built), state)
        # A class that the user vouches for may do as it likes.
        if is_trusted(node.name):
            check_no_method_is_replaced(type(built), state)
    if state is not None:
        _set_state(built, state)
    if isinstance(node.items, dict):
        built.update(node.items)
    elif node.items:
        built.extend(node.items)
    return built


def _set_state(built: Any, state: Any) -> None:
    if hasattr(built, "__setstate__"):
        built.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, value in ((attributes or {}) | slots).items():
        object.__setattr__(built, name, value)
