"""The one door to other libraries' private names: an upgrade of theirs breaks this file alone."""

import sys
from typing import Any

from joblib.externals.loky.backend.reduction import register as register_worker_reducer
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._metadata_requests import MetadataRequest, MethodMetadataRequest
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    Options,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = [
    "HasMethods",
    "Interval",
    "Options",
    "StrOptions",
    "check_sample_weight",
    "register_worker_reducer",
    "safe_indexing",
    "validate_parameter_constraints",
    "validate_params",
]

# Where set_output and set_fit_request keep what they are told, and the classes of the latter.
ESTIMATOR_SETTINGS = ("_sklearn_output_config", "_metadata_request")
METADATA_REQUESTS = (MetadataRequest, MethodMetadataRequest)


def output_format(estimator: Any) -> str:
    """Return what ``set_output`` or the global configuration asks of an estimator's tables."""
    return _get_output_config("transform", estimator)["dense"]


def set_output_format(estimator: Any, wanted: str | None) -> None:
    """Do as scikit-learn's ``set_output``, which a step with its own containers does not get."""
    if wanted is not None:
        estimator._sklearn_output_config = {"transform": wanted}


def predefined_dataset(split: Any) -> Any:
    """Return the data set that skorch's ``predefined_split`` was given; None for other splits."""
    return getattr(split, "keywords", {}).get("valid_ds")


def acting_epoch(freezer: Any) -> float:
    """Return the epoch that skorch's ``Freezer`` was given as ``at``; infinity for a function."""
    return getattr(freezer.at, "keywords", {}).get("epoch", float("inf"))


def rewind_freezer(freezer: Any) -> None:
    """Undo a ``Freezer``'s ``initialize``, which swaps two parameters for its own methods."""
    if getattr(getattr(freezer.at, "func", None), "__name__", None) == "_epoch_at":
        freezer.at = acting_epoch(freezer)
    if getattr(freezer.schedule, "__name__", None) == "_default_schedule":
        freezer.schedule = None


def has_hooks(layer: Any) -> bool:
    """Tell whether calling a torch layer would run a hook, its own or a global one."""
    registry = sys.modules["torch.nn.modules.module"]
    kinds = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return any(getattr(layer, kind) or getattr(registry, f"_global{kind}") for kind in kinds)


class SkorchInternals:
    """Mix in before a skorch net: its private methods that `Network` calls or replaces."""

    def _get_param_names(self: Any) -> list[str]:
        names = super()._get_param_names()  # type: ignore[misc]
        return sorted(name for name in names if not name.startswith("_"))

    def _get_params_callbacks(self, deep: bool = True) -> dict[str, Any]:
        # skorch would list its default callbacks as parameters, made anew at each call.
        return {}

    def _build_module(self: Any) -> None:
        self._initialize_module()

    def _build_callbacks(self: Any) -> None:
        self._initialize_callbacks()

    def _build_criterion(self: Any) -> None:
        self._initialize_criterion()

    def _build_optimizer(self: Any) -> None:
        self._initialize_optimizer()

    def _fit_loop_for(self: Any, method: str, X: Any, y: Any, fit_params: dict) -> None:
        """Run the epochs, with metadata routed as for the public `method`."""
        self.fit_loop(X, y, _routing_method=method, **fit_params)
