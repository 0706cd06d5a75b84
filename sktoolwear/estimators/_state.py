"""Hold a skorch net's state as parameters and NumPy arrays, on whatever device there is."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from skorch.history import History

from .._core.devices import is_available, resolve_device

# What skorch builds from the parameters, and `__setstate__` builds again.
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
    "_training_rows",
    "_settles_each_epoch",
}
_COMPONENT_TYPES = {
    "module": torch.nn.Module,
    "criterion": torch.nn.Module,
    "optimizer": torch.optim.Optimizer,
}


class ArrayStateMixin:
    """Replace skorch's state, which embeds a pickle of tensors that are tied to one device."""

    device: Any
    initialized_: bool
    history_: Any
    module_params_: dict[str, Any]
    # These two exist in the stored state alone.
    weights_: dict[str, np.ndarray]
    optimizer_state_: dict[str, Any] | None

    def __getstate__(self: Any) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        if self.initialized_:
            state["history_"] = self.history.to_list()
            weights = _convert(self.module_.state_dict())
            # torch.compile wraps the module, and is done again or left out on loading.
            state["weights_"] = {key.removeprefix("_orig_mod."): w for key, w in weights.items()}
            state["optimizer_state_"] = self.optimizer_ and _convert(self.optimizer_.state_dict())
            # A callback that has run may hold the optimiser. Its parameters are all that it needs.
            state["callbacks"] = clone(self.callbacks, safe=False)
        return state

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        state = dict(state)
        weights, optimizer_state = state.pop("weights_", None), state.pop("optimizer_state_", None)
        vars(self).update(state, virtual_params_={})
        if weights is None:
            return
        for name, base in _COMPONENT_TYPES.items():
            # These are about to be called, and may come from a stranger's file.
            component = state[name]
            kind = component if isinstance(component, type) else type(component)
            if component is not None and not issubclass(kind, base):
                raise TypeError(f"A stored network's {name} must be a torch {base.__name__}.")
        if not is_available(self.device):
            self.device = "auto"
        self.history_ = History(self.history_)
        self.initialized_ = False
        with torch.random.fork_rng(devices=[]):
            self._initialize_module(fitted_params=self.module_params_)
        getattr(self.module_, "_orig_mod", self.module_).load_state_dict(_convert(weights))
        self.optimizer_ = None
        if optimizer_state:
            self._initialize_criterion()
            self._initialize_optimizer()
            self.optimizer_.load_state_dict(_convert(optimizer_state))
        self.initialized_ = True

    def initialize_module(self: Any) -> Any:
        """Build the module from `module_params_`."""
        self.module_ = self.initialized_instance(self.module, self.module_params_)
        return self

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        """Load weights as skorch does."""
        with self._resolved_device():
            super().load_params(*args, **kwargs)  # type: ignore[misc]

    def _initialize_module(self: Any, reason: Any = None, fitted_params: Any = None) -> Any:
        # Kept whole, because the parameters and their defaults may both change after the fit.
        self.module_params_ = fitted_params or _defaults(self.module) | self.get_params_for(
            "module"
        )
        with self._resolved_device():
            return super()._initialize_module(reason)  # type: ignore[misc]

    def _initialize_criterion(self, reason: Any = None) -> Any:
        with self._resolved_device():
            return super()._initialize_criterion(reason)  # type: ignore[misc]

    @contextmanager
    def _resolved_device(self) -> Iterator[None]:
        """Show skorch, which does not know "auto", a real device."""
        named, self.device = self.device, str(resolve_device(self.device))
        try:
            yield
        finally:
            self.device = named


def _defaults(module: Any) -> dict[str, Any]:
    if not (isinstance(module, type) and module.__module__.startswith("sktoolwear.")):
        return {}
    parameters = inspect.signature(module).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def _convert(state: Any) -> Any:
    """Swap tensors for arrays, or arrays for tensors, throughout a state dictionary."""
    if isinstance(state, dict):
        return {key: _convert(value) for key, value in state.items()}
    if isinstance(state, torch.Tensor):
        return state.numpy(force=True)
    return torch.tensor(state) if isinstance(state, np.ndarray) else state
