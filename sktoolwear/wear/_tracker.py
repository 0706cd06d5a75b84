"""Track flank wear through a tool's life."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, column_or_1d
from threadpoolctl import threadpool_limits

from .._checks import labelled_pairs
from .._compat import StrOptions
from ._experts import EXPERTS, Experts, weigh_experts
from ._findings import Findings
from ._screen import Screen, without_slipped_labels
from ._tracks import TableReader, Tracks
from ._uncertainty import Uncertainty

MAX_FOLDS = 8
MIN_READINGS = 4


class WearTracker(RegressorMixin, BaseEstimator):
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
        also refuses a table from that step that no longer says which those are.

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

    reader_: TableReader
    screen_: Screen | None = None  # a tracker from a file of format 1 has none
    experts_: Experts
    uncertainty_: Uncertainty
    weights_: dict[str, float]
    held_out_error_: dict[str, float]
    typical_step_: float
    n_features_in_: int
    feature_names_in_: np.ndarray
    # Read by evaluation.compare: unlabelled cuts are part of a tool's history.
    _learns_from_unlabelled = True
    _parameter_constraints = {
        "tool": [str],
        "age": [str],
        "conditions": ["array-like", None],
        "measured": [str, None],
        "random_state": ["random_state"],
        "features": [StrOptions({"all", "signal"}), "array-like"],
    }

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
        self._validate_params()
        conditions = [] if self.conditions is None else list(self.conditions)
        self.reader_ = TableReader(X, self.tool, self.age, conditions, self.measured, self.features)
        wear = column_or_1d(pd.DataFrame(y).to_numpy(dtype=float, na_value=np.nan))
        check_consistent_length(X, wear)
        cuts, _ = self.reader_.read(X, wear)
        labelled = ~np.isnan(cuts.wear)
        if labelled.sum() < MIN_READINGS or np.isinf(wear).any():
            raise ValueError(
                f"y must hold at least {MIN_READINGS} wear readings at different ages, and no "
                f"infinity; it has {labelled.sum()}. Mark the cuts without a reading by NaN."
            )
        # A noisy reading of a new tool may be just below zero; a placeholder is far below.
        if (is_negative := wear < -np.nanmean(np.abs(wear)) / 4).any():
            row = X.index[is_negative.argmax()]
            raise ValueError(f"y is negative in row {row}. Mark a cut without a reading by NaN.")
        cuts = without_slipped_labels(cuts, pd.factorize(X[self.tool], sort=True)[1])
        self.screen_ = Screen(cuts, self.reader_)
        tracks, _ = self.screen_.apply(cuts, self.reader_)
        labelled = ~np.isnan(tracks.wear)
        seed = check_random_state(self.random_state).randint(2**31)
        n_tools = len(np.unique(tracks.tool[labelled]))
        # On matrices this small, BLAS threads cost more than they give.
        with threadpool_limits(1, "blas"):
            held_out = _held_out_estimates(tracks, seed)
            self.experts_ = Experts(tracks, seed, n_trees=100)
        weights = weigh_experts(held_out[labelled], tracks.wear[labelled], n_tools)
        errors = np.abs(held_out[labelled] - tracks.wear[labelled, None]).mean(axis=0)
        self.weights_ = dict(zip(EXPERTS, weights.tolist(), strict=True))
        self.held_out_error_ = dict(zip(EXPERTS, errors.tolist(), strict=True))
        known = ~np.isnan(held_out[:, 0])
        self.uncertainty_ = Uncertainty(
            tracks[known],
            held_out[known] @ weights,
            held_out[known, 0],
            self.experts_.clock,
            n_tools,
        )
        self.typical_step_ = float(np.nan_to_num(tracks.per_tool(tracks.age).diff().median()))
        self.feature_names_in_ = X.columns[X.columns.isin(self.reader_.columns)].to_numpy(object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    @property
    def features_(self) -> list[Any]:
        """The columns that are features."""
        return self.reader_.features

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each cut's wear. Pass all of a tool's cuts so far, not only its latest."""
        return self._track(X).wear

    def predict_interval(self, X: pd.DataFrame, coverage: float = 0.9) -> np.ndarray:
        """Return bounds on each cut's wear, calibrated on held-out training tools.

        Parameters
        ----------
        X : DataFrame
            A row for each cut.
        coverage : float, default=0.9
            The share of cuts, over many tools, whose wear should lie within the bounds.

        Returns
        -------
        ndarray of shape (n_cuts, 2)
            The lower and the upper bound.
        """
        return self._track(X).interval(coverage)

    def predict_remaining_life(
        self, X: pd.DataFrame, limit: float, quantile: float = 0.5
    ) -> np.ndarray:
        """Return how much older each tool can get, at its present conditions, before the limit.

        Parameters
        ----------
        X : DataFrame
            A row for each cut.
        limit : float
            The wear limit, in the unit of `y`.
        quantile : float, default=0.5
            The chance that the tool lasts less than the answer; 0.1 is cautious.

        Returns
        -------
        ndarray of shape (n_cuts,)
            The remaining life in the unit of `age`; 0 once the estimate has reached the limit.
        """
        return self._track(X).remaining_life(limit, quantile)

    def report(
        self, X: pd.DataFrame, limit: float, *, coverage: float = 0.9, risk: float = 0.1
    ) -> pd.DataFrame:
        """Return all answers from one pass over `X`, as :func:`wear_report` describes them."""
        track = self._track(X)
        lower, upper = track.interval(coverage).T
        columns = {
            "wear": track.wear,
            "lower": lower,
            "upper": upper,
            "remaining_life": track.remaining_life(limit),
            "change": track.remaining_life(limit, risk) <= track.step,
            "status": track.found.status,
            "detail": track.found.detail,
        }
        return pd.DataFrame(columns, index=X.index)

    def score(self, X: pd.DataFrame, y: Any) -> float:
        """Return R² over the cuts that have a reading."""
        return float(r2_score(*labelled_pairs(y, self.predict(X))))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _track(self, X: pd.DataFrame) -> "Track":
        check_is_fitted(self, "uncertainty_")
        cuts, position = self.reader_.read(X)
        self.uncertainty_.check_readings(cuts.reading[position], X.index, self.measured)
        if self.screen_ is None:
            begins, found = cuts.first == np.arange(len(cuts.tool)), Findings.none(len(cuts.tool))
            tracks = self.reader_.follow(cuts, begins)
        else:
            tracks, found = self.screen_.apply(cuts, self.reader_)
        estimates, clock = self.experts_.predict(tracks), self.experts_.clock
        fused, dose = np.vecdot(estimates, list(self.weights_.values())), clock.dose(tracks)
        # Trees never answer outside the training labels, and do not read the clock.
        fused = np.where(found.is_unfamiliar, estimates[:, 1], fused)
        run = tracks.tool + found.is_afresh.cumsum()
        fused = self.uncertainty_.never_falling(fused, estimates[:, 0], run)
        readings = self.uncertainty_.plausible_readings(tracks.reading, fused, found)
        wear, kept = self.uncertainty_.apply_readings(
            replace(tracks, reading=readings), fused, dose, run
        )
        step = tracks.per_tool(tracks.age).diff().fillna(self.typical_step_).to_numpy()
        unit = found.age_unit
        blind = np.isnan(tracks.features).sum(axis=1) / max(1, tracks.features.shape[1])
        columns = (
            wear,
            kept,
            estimates[tracks.first, 0],
            dose,
            clock.pace(tracks) / unit,
            step * unit,
        )
        more = tracks.reading, blind
        return Track(self, found[position], *(column[position] for column in (*columns, *more)))


@dataclass
class Track:
    """One pass of a tracker over a table, from which every kind of answer follows."""

    tracker: WearTracker
    found: Findings
    wear: np.ndarray
    kept: np.ndarray
    first_prior: np.ndarray
    dose: np.ndarray
    pace: np.ndarray
    step: np.ndarray  # the age that the cut added
    reading: np.ndarray
    blind: np.ndarray  # the share of the features that is missing

    def interval(self, coverage: float) -> np.ndarray:
        """Return the lower and the upper bounds."""
        check_scalar(coverage, "coverage", Real, min_val=0, max_val=1, include_boundaries="neither")
        half = self._half_width(self.wear, coverage)
        return np.column_stack([(self.wear - half).clip(0), self.wear + half])

    def remaining_life(self, limit: float, quantile: float = 0.5) -> np.ndarray:
        """Return that quantile of the age left."""
        check_scalar(quantile, "quantile", Real, min_val=0, max_val=1, include_boundaries="neither")
        typical = self.tracker.uncertainty_.typical_wear
        if not 0 < limit < 100 * typical:
            raise ValueError(
                f"limit={limit!r} is far from the training wear, which averages {typical:.3g}. "
                "Give a positive limit in the same unit."
            )
        uncertainty, clock = self.tracker.uncertainty_, self.tracker.experts_.clock
        side, coverage = np.sign(quantile - 0.5), abs(2 * quantile - 1)

        def shifted(level: np.ndarray) -> np.ndarray:
            half = self._half_width(level, coverage)
            return limit + side * half

        # Two things are unsure, independently: the estimate at which the true wear reaches the
        # limit, and how soon the estimate gets there.
        median = uncertainty.dose_left(clock, self.dose, self.wear, limit)
        crossing = shifted(shifted(np.full_like(self.wear, limit)))
        from_error = uncertainty.dose_left(clock, self.dose, self.wear, crossing) - median
        from_rate = median * (uncertainty.forecast_factor(coverage) ** side - 1)
        left = (median + side * np.hypot(from_error, from_rate)).clip(0) / self.pace
        return left * (median > 0) * ~(self.found.is_broken | (self.reading >= limit))

    def _half_width(self, level: np.ndarray, coverage: float) -> np.ndarray:
        is_unknown = self.found.is_unfamiliar | self.found.is_broken
        return self.tracker.uncertainty_.half_width(
            level, self.kept, self.first_prior, self.blind, is_unknown, coverage
        )


def _held_out_estimates(tracks: Tracks, seed: int) -> np.ndarray:
    """Return each expert's estimates from a fit without that tool; NaN for unlabelled tools."""
    tools = np.unique(tracks.tool[~np.isnan(tracks.wear)])
    if len(tools) > 1:
        fold = np.searchsorted(tools, tracks.tool) % MAX_FOLDS
    else:
        # With one tool, stretches of its life have to stand in for other tools.
        share = np.cumsum(~np.isnan(tracks.wear)).clip(1) / np.sum(~np.isnan(tracks.wear))
        fold = np.ceil(share * MIN_READINGS).astype(int)
    fold = np.where(np.isin(tracks.tool, tools), fold, -1)
    estimates = np.full((len(fold), len(EXPERTS)), np.nan)
    for held_out in (fold == number for number in np.unique(fold[fold >= 0])):
        hidden = replace(tracks, wear=np.where(held_out, np.nan, tracks.wear))
        experts = Experts(hidden[~held_out] if len(tools) > 1 else hidden, seed, n_trees=30)
        whole = np.isin(tracks.tool, tracks.tool[held_out])
        estimates[held_out] = experts.predict(tracks[whole])[held_out[whole]]
    return estimates
