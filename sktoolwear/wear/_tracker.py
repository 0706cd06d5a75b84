"""Track flank wear through a tool's life."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.checks import labelled_r2
from ._labels import without_slipped_labels
from ._tracking import Tracker


class WearTracker(Tracker):
    """Estimate each cut's wear from its tool's age, its conditions and its features so far.

    A wear-against-age prior and several sensor models are fused, each trusted as far as it held up
    on training tools that it had not seen. An estimate uses only the rows of its own tool, in the
    same call, up to its own age; it never falls, except after a lower reading. A faulty channel or
    cut counts as missing, and :func:`wear_report` tells what was seen.

    `X` is a DataFrame with a row for each cut, in any order. The columns that no parameter names
    are numeric features, and may have empty cells.

    Parameters
    ----------
    tool : str, default="tool"
        The column that identifies the tool. A reground or indexed edge needs a new name.
    age : str, default="age"
        The column with the tool's age at the cut's end, in any unit that starts at zero.
    conditions : list of str, default=None
        Columns of cutting conditions, as numbers or text.
    measured : str, default=None
        A column of occasional wear readings, empty elsewhere. A reading corrects the estimates of
        its tool's later cuts, never that of its own row.
    random_state : int, RandomState or None, default=None
        Seeds the trees.
    features : "all", "signal" or list, default="all"
        The columns that are features. ``"all"`` is those that no other parameter names, less any
        that ``SignalFeatures(keep_columns=True)`` only passed on. ``"signal"``, as in the recipe,
        also refuses a table that does not say, in ``attrs["context"]``, which those are.

    Attributes
    ----------
    weights_ : dict of str to float
        The trust in each expert; the weights sum to one.
    held_out_error_ : dict of str to float
        Each expert's mean absolute error on held-out training tools.
    feature_names_in_ : ndarray of str
        The columns that it reads.
    features_ : list
        Those of them that are features.

    Notes
    -----
    The estimate is the running maximum of ``sum(w[k] * expert[k])``. One expert is a Gaussian
    process in age and conditions, the prior; the others are trees and ridge models on the features'
    levels and growths. The weights minimise the absolute error on held-out training tools.

    After the estimate ``m`` has risen by ``r``, the wear is taken to be::

        m + r + e * sqrt((m + r + mean_wear / 2) ** 2 + (k * r) ** 2)

    where ``e`` has the symmetric distribution of the held-out errors, and ``k`` is how far their
    forecasts missed. The interval is its quantiles at ``r = 0``. The remaining life is the age
    until a quantile reaches the limit, along the prior's curve at the tool's own rate. A change is
    advised once that life, at the accepted risk, is no longer than a cut.

    References
    ----------
    L. Breiman, "Stacked regressions", Machine Learning 24, 1996, for non-negative weights from
    held-out estimates.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktoolwear import WearTracker
    >>> cuts = pd.DataFrame({"tool": list("aaaaabbbbbccccc"), "age": [1, 2, 3, 4, 5] * 3})
    >>> wear = cuts["age"] * cuts["tool"].map({"a": 0.05, "b": 0.07, "c": 0.06})
    >>> cuts["force"] = 20 + 100 * wear
    >>> tracker = WearTracker(random_state=0).fit(cuts[:10], wear[:10])
    >>> tracker.predict(cuts[10:]).round(2)
    array([0.06, 0.12, 0.18, 0.24, 0.3 ])
    """

    _parameter_constraints = {**Tracker._parameter_constraints, "measured": [str, None]}

    def __init__(
        self,
        tool: str = "tool",
        age: str = "age",
        conditions: list[str] | None = None,
        measured: str | None = None,
        random_state: Any = None,
        *,
        features: str | list[Any] = "all",
    ) -> None:
        self.tool = tool
        self.age = age
        self.conditions = conditions
        self.measured = measured
        self.random_state = random_state
        self.features = features

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Learn from whole tool lives.

        Parameters
        ----------
        X : DataFrame
            A row for each cut.
        y : array-like of shape (n_cuts,)
            Wear in millimetres; NaN for a cut without a reading.

        Returns
        -------
        self
            The fitted tracker.
        """
        cuts = self._read_training(X, y)
        labelled = ~np.isnan(cuts.wear)
        is_last = np.diff(cuts.tool, append=-1) != 0
        only_at_ends = labelled.any() and is_last[labelled].all() and is_last.mean() < 0.5
        are_flags = np.isin(cuts.wear, [0, 1]).all() and set(is_last[cuts.wear == 1]) == {True}
        if only_at_ends or are_flags or np.asarray(y).dtype == bool:
            raise ValueError(
                "y tells only how the tools ended, so there is no wear curve to learn. Use "
                "LifeTracker, with y true on the last cut of each tool that was worn out."
            )
        # A noisy reading of a new tool may be just below zero; a placeholder is far below.
        wear = self._read_labels(X, y)
        if (is_negative := wear < -np.nansum(np.abs(wear)) / labelled.sum().clip(1) / 4).any():
            row = X.index[is_negative.argmax()]
            raise ValueError(f"y is negative in row {row}. Mark a cut without a reading by NaN.")
        self._learn(X, without_slipped_labels(cuts, self._tool_names(X)), labelled)
        return self

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Return R² over the cuts that have a reading."""
        return labelled_r2(y, self.predict(X), sample_weight)
