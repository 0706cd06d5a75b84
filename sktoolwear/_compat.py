"""The one door to other libraries' private names: an upgrade of theirs breaks this file alone."""

from joblib.externals.loky.backend.reduction import register as register_worker_reducer
from sklearn.base import TransformerMixin
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    Options,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)

__all__ = [
    "HasMethods",
    "Interval",
    "Options",
    "StrOptions",
    "register_worker_reducer",
    "safe_indexing",
    "set_output",
    "validate_parameter_constraints",
    "validate_params",
]

# scikit-learn's own method, for a class whose base has replaced it.
set_output = vars(TransformerMixin.__base__)["set_output"]
