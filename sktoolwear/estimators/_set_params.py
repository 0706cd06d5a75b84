"""Change a fitted skorch net's parameters without losing its weights."""

import inspect
from typing import Any

from skorch.callbacks import Callback

from .._core.devices import resolve_device


class KeepsWeightsMixin:
    """Mix in before a skorch net, which would answer most new parameters with new weights."""

    def set_params(self: Any, **params: Any) -> Any:
        """Set parameters. A fitted network keeps its weights, unless the module changes.

        A new ``module`` or ``module__*`` value leaves it unfitted. A new ``device`` moves it there.
        """
        if self.initialized_:
            params = self._changes(params)
            self._check_new(params)
        components = {key: key.partition("__")[0] for key in params}
        if self.initialized_ and "module" in components.values():
            self.initialized_, self.history_ = False, None
        # Once fitted, skorch refuses these, or answers them with new weights.
        own = ("iterator_train", "iterator_valid", "dataset", "compile")
        direct = [key for key in params if components[key] in own or key == "optimizer"]
        # It would also forget the optimiser's on refit, and build the old callbacks.
        both = [key for key in params if key.startswith("optimizer__") or key == "callbacks"]
        self.__dict__.update({key: params[key] for key in direct + both})
        if self.initialized_ and "optimizer" in params:
            self._build_optimizer()
        rest = {key: params[key] for key in params if key not in direct}
        super().set_params(**rest)  # type: ignore[misc]
        if {"device", "compile"} & set(components.values()):
            self.__setstate__(self.__getstate__())
        return self

    def _check_new(self: Any, params: dict[str, Any]) -> None:
        """Refuse a mistake before it has cost the weights, or made them impossible to store."""
        known = {*self.get_params(deep=False), *self.prefixes_}
        if unknown := [key for key in params if key.partition("__")[0] not in known]:
            raise ValueError(f"Invalid parameter(s) {unknown} for {type(self).__name__}.")
        for part in ("module", "optimizer", "criterion"):
            names = {key.split("__")[1] for key in params if key.startswith(f"{part}__")}
            if isinstance(kind := params.get(part, getattr(self, part)), type):
                inspect.signature(kind).bind_partial(**dict.fromkeys(names - {"param_groups"}))
        if "device" in params:
            resolve_device(params["device"])

    def _changes(self: Any, params: dict[str, Any]) -> dict[str, Any]:
        """Leave out the components' parameters that are as they were: skorch would rebuild them."""
        present = self.get_params() | self.get_params(deep=False)
        return {
            key: value
            for key, value in params.items()
            if key == "callbacks"
            or key.partition("__")[0] not in self.prefixes_
            or key not in present
            or not _is_same(value, present[key])
        }


def _is_same(new: Any, old: Any) -> bool:
    if new is old or type(new) is not type(old):
        return new is old
    if isinstance(new, Callback):  # get_params makes the default ones anew
        return _is_same(sorted(new.get_params().items()), sorted(old.get_params().items()))
    if isinstance(new, list | tuple):
        return len(new) == len(old) and all(map(_is_same, new, old))
    return isinstance(new, str | int | float) and new == old
