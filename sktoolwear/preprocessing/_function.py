"""A user's function as a step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.transformer import CutTransformer


class CutFunction(CutTransformer):
    """Apply a function to each cut, as scikit-learn's ``FunctionTransformer`` does to a table.

    Parameters
    ----------
    func : callable
        Takes one cut: a float32 array of shape ``(n_channels, n_times)`` or, after a step that
        makes them, its windows or images. It returns an array. A number or a vector counts as
        features, and makes the output a table, unless the vector is as long as the cut.
    kw_args : dict, default=None
        Further keyword arguments of `func`.
    keep_columns : bool, default=False
        Whether a frame's other columns follow a table of features, as a tracker needs them.

    Notes
    -----
    A model file can hold a function that has a name in a module, but no lambda.

    See Also
    --------
    CutTransformer : The base class for a step that learns.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import CutFunction
    >>> X = np.ones((5, 3, 100))
    >>> CutFunction(np.diff).fit_transform(X).shape
    (5, 3, 99)
    >>> CutFunction(np.std, {"axis": 1}).fit_transform(X).shape
    (5, 3)
    """

    _parameter_constraints = {
        "func": [callable],
        "kw_args": [dict, None],
        "keep_columns": ["boolean"],
    }

    def __init__(
        self,
        func: Callable[..., Any],
        kw_args: dict[str, Any] | None = None,
        *,
        keep_columns: bool = False,
    ) -> None:
        self.func = func
        self.kw_args = kw_args
        self.keep_columns = keep_columns

    def transform_batch(self, batch: np.ndarray) -> list[Any]:
        """Return the function's result for each cut."""
        return [self.func(cut, **self.kw_args or {}) for cut in batch]
