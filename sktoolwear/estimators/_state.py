"""Keep a fitted skorch net's weights: when parameters change, in a pickle, and on any device."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from skorch.callbacks import ParamMapper
from skorch.history import History

from .._core.collection import Shape
from .._core.compat import rewind_freezer
from .._core.devices import is_available, resolve_device
from ._modules import clear_head

# What is built from the parameters, and so is not stored.
_REBUILT = {
    "module_",
    "criterion_",
    "optimizer_",
    "callbacks_",
    "prefixes_",
    "virtual_params_",
    "cuda_dependent_attributes_",
    "init_context_",
    "_modules",
    "_criteria",
    "_optimizers",
    "_n_features_out",
}
_COMPONENT_TYPES = {
    "module": torch.nn.Module,
    "criterion": torch.nn.Module,
    "optimizer": torch.optim.Optimizer,
}


class KeepsWeightsMixin:
    """Mix in before a skorch net, which answers most new parameters with new weights.

    Its stored state, a pickle of tensors on one device, becomes parameters and NumPy arrays.
    """

    device: Any
    initialized_: bool
    history_: Any
    # The module is built from these two, whatever the parameters have become since the fit.
    module_params_: dict[str, Any]
    seed_: int = 0
    # Only where fine-tuning has replaced the head that the module is built with.
    head_shape_: tuple[int, int] | None = None
    # These two exist in the stored state alone.
    weights_: dict[str, np.ndarray]
    optimizer_state_: dict[str, Any] | None

    def set_params(self: Any, **params: Any) -> Any:
        """Set parameters. A fitted network keeps its weights, unless the module changes.

        A new ``module`` or ``module__*`` value leaves it unfitted. A new ``device`` moves it there.
        """
        self._check_new(params)
        changes = {
            name: value
            for name, value in params.items()
            if name not in vars(self) or not _is_same(value, vars(self)[name])
        }
        components = {name.partition("__")[0] for name in changes}
        vars(self).update(params)
        if "module" in components:
            self.initialized_ = False
            self.history_ = None
        if self.initialized_:
            if "criterion" in components:
                self._rebuild_criterion()
            if "criterion" in components or "optimizer" in changes:
                self._build_optimizer()
            if components & {"device", "compile"}:
                self.__setstate__(self.__getstate__())
            for group in getattr(self.optimizer_, "param_groups", []):
                # A scheduler multiplies this one, and overwrites the rate itself.
                if "lr" in params and "initial_lr" in group:
                    group["initial_lr"] = self.lr
        # skorch sets these on the optimiser and the callbacks that are in use.
        live = [name for name in params if name.startswith(("callbacks", "optimizer__"))]
        live += params.keys() & {"lr"}
        return super().set_params(**{name: params[name] for name in live})  # type: ignore[misc]

    def __getstate__(self: Any) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        if self.initialized_:
            state["history_"] = self.history.to_list()
            state["weights_"] = _convert(self._plain_module.state_dict())
            state["optimizer_state_"] = self.optimizer_ and _convert(self.optimizer_.state_dict())
            state["callbacks"] = _unused(self.callbacks)
            if isinstance(self.module, torch.nn.Module):
                state["module"] = _sized(self.module, self.input_shape_)
        return state

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        state = dict(state)
        weights = state.pop("weights_", None)
        optimizer_state = state.pop("optimizer_state_", None)
        vars(self).update(state, virtual_params_={})
        if weights is None:
            return
        for name, base in _COMPONENT_TYPES.items():
            # These are about to be called, and may come from a stranger's file.
            if not _may_make(state[name], base):
                raise TypeError(
                    f"A stored network's {name} must be a torch {base.__name__}, its class, or a "
                    "function that makes one."
                )
        if not is_available(self.device):
            self.device = "auto"
        self.history_ = History(self.history_)
        self.initialized_ = False
        with self._resolved_device(), torch.random.fork_rng(devices=[]):
            # A random tensor that is neither a weight nor a buffer is drawn again as it was.
            torch.default_generator.manual_seed(self.seed_)
            self._build_module()
        self._plain_module.load_state_dict(_convert(weights))
        self.optimizer_ = None
        if optimizer_state:
            self._rebuild_criterion()
            self._build_optimizer()
            self.optimizer_.load_state_dict(_convert(optimizer_state))
        self.initialized_ = True

    def initialize_module(self: Any) -> Any:
        """Build the module from `module_params_`. An instance is copied, and so never trained."""
        module = self.initialized_instance(self.module, self.module_params_)
        self.module_ = deepcopy(module) if module is self.module else module
        if self.head_shape_:
            clear_head(self.module_, self.head_shape_)
        return self

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        """Load weights as skorch does."""
        with self._resolved_device():
            super().load_params(*args, **kwargs)  # type: ignore[misc]

    def _check_new(self: Any, params: dict[str, Any]) -> None:
        """Refuse a mistake before it has cost the weights, or made them impossible to store."""
        known = self.get_params(deep=False)
        prefixes = tuple(f"{name}__" for name in [*self.prefixes_, *_COMPONENT_TYPES])
        if unknown := [key for key in params if key not in known and not key.startswith(prefixes)]:
            raise ValueError(f"Invalid parameter(s) {unknown} for {type(self).__name__}.")
        if not self.initialized_:
            return
        for part in _COMPONENT_TYPES:
            names = {key.split("__")[1] for key in params if key.startswith(f"{part}__")}
            if isinstance(kind := params.get(part, known[part]), type):
                inspect.signature(kind).bind_partial(**dict.fromkeys(names - {"param_groups"}))
        resolve_device(params.get("device", "auto"))

    def _rebuild_criterion(self: Any) -> None:
        with self._resolved_device():
            self._build_criterion()

    @contextmanager
    def _resolved_device(self) -> Iterator[None]:
        """Show skorch, which does not know "auto", a real device."""
        named = self.device
        self.device = str(resolve_device(named))
        try:
            yield
        finally:
            self.device = named

    @property
    def _plain_module(self: Any) -> torch.nn.Module:
        """The module without the wrapper of ``compile=True``, which is made anew on loading."""
        return getattr(self.module_, "_orig_mod", self.module_)


def _unused(callbacks: Any) -> Any:
    """Copy callbacks by their parameters: one that has run may hold the optimiser, or itself."""
    if isinstance(callbacks, list | tuple):
        return type(callbacks)(map(_unused, callbacks))
    if isinstance(callbacks, ParamMapper):
        callbacks = copy(callbacks)
        rewind_freezer(callbacks)
    return clone(callbacks, safe=False)


def _sized(module: torch.nn.Module, input_shape: Shape) -> torch.nn.Module:
    """Give lazy layers their sizes, in a copy: until then they hold hooks that no file can."""
    if not any(map(torch.nn.parameter.is_lazy, module.parameters())):
        return module
    module = deepcopy(module).cpu().eval()
    with torch.random.fork_rng(devices=[]):
        module(torch.zeros(1, *input_shape))
    return module


def _is_same(new: Any, old: Any) -> bool:
    is_plain = isinstance(new, str | int | float | list | tuple)
    return new is old or (is_plain and repr(new) == repr(old))


def _may_make(component: Any, base: type) -> bool:
    if isinstance(component, partial):
        return _may_make(component.func, base)
    if isinstance(component, type):
        return issubclass(component, base)
    return isinstance(component, base | None) or inspect.isfunction(component)


def _convert(state: Any) -> Any:
    """Swap tensors for arrays, or arrays for tensors, throughout a state dictionary."""
    if isinstance(state, dict):
        return {key: _convert(value) for key, value in state.items()}
    if isinstance(state, torch.Tensor):
        return state.numpy(force=True)
    return torch.tensor(state) if isinstance(state, np.ndarray) else state
