"""The trackers: from a table to a forecast, and from that to the answers."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import truncnorm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from .._core.checks import as_numbers, labelled_r2
from .._core.compat import StrOptions
from ._experts import SENSOR_EXPERTS, Experts
from ._faults import FaultDetector
from ._forecast import Forecast, Uncertainty, normal_quantile
from ._history import RunningState, SortedCuts
from ._mixture import N_STRETCHES, Mixture, estimate_held_out, fuse, weigh_experts
from ._prior import Prior
from ._table import TableReader, without_slipped_labels

# No remaining life exceeds this many times the longest life in training.
LIFE_MARGIN = 1.5
# A limit this many times the wear at which a typical tool ended is probably mistyped.
DOUBTFUL_LIMIT = 3
REPORT_COLUMNS = ("wear", "lower", "upper", "remaining_life", "change", "status", "detail")


class Tracker(RegressorMixin, BaseEstimator):
    """Follow a quantity that rises through a tool's life. A subclass's `fit` says which."""

    reader_: TableReader
    fault_detector_: FaultDetector
    experts_: Experts
    mixture_: Mixture
    uncertainty_: Uncertainty
    weights_: dict[str, float]
    sensor_weights_: dict[str, float]
    held_out_error_: dict[str, float]
    longest_life_: float
    n_features_in_: int
    feature_names_in_: np.ndarray

    tool: str
    age: str
    conditions: list[str] | None
    measured: str | None
    operation: str | None
    random_state: Any
    features: str | list[Any]
    _most = np.inf
    _parameter_constraints: dict[str, list] = {
        "tool": [str],
        "age": [str],
        "conditions": ["array-like", None],
        "operation": [str, None],
        "random_state": ["random_state"],
        "features": [StrOptions({"all", "signal"}), "array-like"],
    }

    @property
    def features_(self) -> list[Any]:
        """The columns that are features."""
        return self.reader_.features

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each cut's wear. Pass all of a tool's cuts so far, not only its latest."""
        (wear,), _ = self._answer(X, lambda forecast: [forecast.wear], {})
        return wear.clip(max=self._most)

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
        _check_shares(coverage=coverage)
        (bounds,), _ = self._answer(X, lambda forecast: [forecast.interval(coverage)], {})
        return bounds.clip(max=self._most)

    def predict_remaining_life(
        self, X: pd.DataFrame, limit: Any, quantile: float = 0.5
    ) -> np.ndarray:
        """Return how much older each tool can get, at its present conditions, before the limit.

        Parameters
        ----------
        X : DataFrame
            A row for each cut.
        limit : float or mapping
            The wear limit in the unit of `y`, or one for each tool's name.
        quantile : float, default=0.5
            The chance that the tool lasts less than the answer; 0.1 is cautious.

        Returns
        -------
        ndarray of shape (n_cuts,)
            The remaining life in the unit of `age`; 0 once the estimate has reached the limit.
        """
        _check_shares(quantile=quantile)

        def ask(forecast: Forecast) -> list[np.ndarray]:
            return [forecast.remaining_life(self._limits(limit, forecast.cuts), quantile)]

        (life,), _ = self._answer(X, ask, {})
        return life

    def report(
        self,
        X: pd.DataFrame,
        limit: Any,
        *,
        coverage: float = 0.9,
        risk: float | None = None,
        overrun_cost: float = 1.0,
    ) -> pd.DataFrame:
        """Return all answers from one pass over `X`, as :func:`wear_report` describes them."""
        columns, _ = self._report(X, {}, limit, coverage, risk, overrun_cost)
        return pd.DataFrame(columns, X.index)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "uncertainty_")

    def _read_labels(self, X: pd.DataFrame, y: Any) -> np.ndarray:
        labels = as_numbers(y)
        check_consistent_length(X, labels)
        return labels

    def _read_training(self, X: pd.DataFrame, y: Any) -> SortedCuts:
        self._validate_params()
        # If this fit fails, the last one's experts must not answer for the new columns.
        self.__dict__.pop("uncertainty_", None)
        conditions = [] if self.conditions is None else list(self.conditions)
        self.reader_ = TableReader(
            X,
            tool=self.tool,
            age=self.age,
            conditions=conditions,
            measured=self.measured,
            operation=self.operation,
            features=self.features,
        )
        return self.reader_.read(X, self._read_labels(X, y))[0]

    def _learn(self, X: pd.DataFrame, given: SortedCuts, is_measured: np.ndarray) -> None:
        """Fit to the given cuts' labels. Those that are not measured calibrate nothing."""
        is_measured = is_measured & ~np.isnan(given.wear)
        if is_measured.sum() < N_STRETCHES or np.isinf(given.wear).any():
            raise ValueError(
                f"y must label at least {N_STRETCHES} cuts at different ages, and hold no "
                f"infinity; it labels {is_measured.sum()}. Mark cuts without a reading by NaN."
            )
        self.fault_detector_ = FaultDetector(given, self.reader_, X.attrs.get("channel_names", []))
        cuts, _ = self.fault_detector_.apply(given, self.reader_)
        seed = check_random_state(self.random_state).randint(2**31)
        # On matrices this small, BLAS threads cost more than they give.
        with threadpool_limits(1, "blas"):
            held_out, uses_conditions = estimate_held_out(cuts, seed)
            prior = Prior(cuts, uses_conditions)
            self.experts_ = Experts(cuts, prior, seed, is_final=True)
        estimates = held_out[is_measured]
        wear = cuts.wear[is_measured]
        tools = np.unique(cuts.tool[is_measured])
        self.held_out_error_ = estimates.sub(wear, axis=0).abs().mean().to_dict()
        self.weights_ = weigh_experts(estimates, wear, len(tools))
        without_age = [name for name in estimates if name in SENSOR_EXPERTS] or list(estimates)
        self.sensor_weights_ = weigh_experts(estimates[without_age], wear, len(tools))

        known = np.isin(cuts.tool, tools)
        by_all = fuse(held_out[known], self.weights_)
        by_sensors = fuse(held_out[known], self.sensor_weights_)
        expected = held_out["prior"][known].to_numpy()
        self.mixture_ = Mixture(cuts[known], by_all, by_sensors)
        self.uncertainty_ = Uncertainty(cuts[known], by_all, by_sensors, expected, prior)
        self.longest_life_ = LIFE_MARGIN * self.fault_detector_.jobs.oldest
        self.feature_names_in_ = X.columns[X.columns.isin(self.reader_.columns)].to_numpy(object)
        self.n_features_in_ = len(self.feature_names_in_)

    def _report(
        self,
        X: pd.DataFrame,
        state: RunningState,
        limit: Any,
        coverage: float,
        risk: float | None,
        overrun_cost: float,
    ) -> tuple[dict[str, np.ndarray], RunningState]:
        _check_shares(coverage=coverage, risk=0.5 if risk is None else risk)
        if not overrun_cost >= 0:
            raise ValueError(f"overrun_cost must be a number of tool lives; got {overrun_cost!r}.")

        def ask(forecast: Forecast) -> list[np.ndarray]:
            limits = self._limits(limit, forecast.cuts)
            with_bounds = np.clip([forecast.wear, *forecast.interval(coverage).T], None, self._most)
            life = forecast.remaining_life(limits)
            change = forecast.advise(limits, risk, overrun_cost)
            return [*with_bounds, life, change, forecast.found.status, forecast.found.detail]

        columns, state = self._answer(X, ask, state)
        return dict(zip(REPORT_COLUMNS, columns, strict=True)), state

    def _answer(
        self, X: pd.DataFrame, ask: Callable[[Forecast], list[np.ndarray]], state: RunningState
    ) -> tuple[list[np.ndarray], RunningState]:
        """Return what `ask` reads from the forecast for each row of `X`, and the new state.

        The first tool goes on from `state`, and the state that is returned is the last tool's.
        """
        check_is_fitted(self)
        answers = []
        taken = []
        for rows, goes_on in self.reader_.parts(X):
            part = X if len(rows) == len(X) else X.iloc[rows]
            cuts, position = self.reader_.read(part)
            self.uncertainty_.check_readings(cuts.reading[position], part.index, self.measured)
            cuts.before = state if goes_on else {}
            state = cuts.after  # the forecast fills it
            answers.append([cells[position] for cells in ask(self._forecast(cuts))])
            taken.append(rows)
        order = np.concatenate(taken).argsort()
        return [np.concatenate(parts)[order] for parts in zip(*answers, strict=True)], state

    def _forecast(self, given: SortedCuts) -> Forecast:
        """Return the distribution of each cut's wear. Every array here has shape (n_cuts,)."""
        prior = self.experts_.inputs.prior
        uncertainty = self.uncertainty_
        jobs = self.fault_detector_.jobs
        cuts, found = self.fault_detector_.apply(given, self.reader_)
        estimates = self.experts_.predict(cuts)
        expected = estimates["prior"]

        # Trees cannot rise past the training ages, but an ordinary tool keeps the prior's pace.
        expected_rise = np.fmax(expected - cuts.previous("prior", expected), 0)
        beyond = cuts.running("beyond", np.add, expected_rise * (cuts.age > jobs.oldest))
        within = fuse(estimates, self.weights_) - beyond
        by_all = beyond + uncertainty.never_falling("all", cuts, within, expected, found.is_afresh)
        sensed = fuse(estimates, self.sensor_weights_)
        by_sensors = uncertainty.without_surprises(
            "sensors", cuts, sensed, expected, found.is_afresh
        )

        # Missing features follow the prior, and so cannot speak against it.
        blind_share = np.isnan(cuts.features).sum(axis=1) / max(1, cuts.features.shape[1])
        unusual = self.mixture_.unusual_chance(by_all, by_sensors, found.n_alike)
        unusual *= blind_share < 0.5
        mean = (1 - unusual) * by_all + unusual * by_sensors
        mixed = cuts.running("mixed", np.maximum, mean, found.is_afresh)

        cuts = replace(cuts, reading=uncertainty.plausible_readings(cuts.reading, mixed, found))
        dose = prior.dose(cuts)
        wear, kept = uncertainty.apply_readings(cuts, mixed, dose, found.is_afresh)
        return Forecast(
            prior=prior,
            uncertainty=uncertainty,
            cuts=cuts,
            found=found,
            dose=dose,
            wear=wear,
            expected=expected,
            unusual=unusual,
            doubt=self.mixture_.doubt(by_sensors - by_all, unusual),
            kept=kept,
            blind_share=blind_share,
            step=jobs.next_steps(cuts),
            longest_life=self.longest_life_,
            n_tools=jobs.n_tools,
        )

    def _limits(self, limit: Any, cuts: SortedCuts) -> np.ndarray:
        """Return each cut's limit, from one number or from a mapping of the tools' names."""
        try:
            limits = [limit[name] if hasattr(limit, "keys") else limit for name in cuts.tool_name]
        except KeyError as error:
            raise ValueError(f"limit has no entry for the tool {error}. Add one.") from None
        for value in set(limits):
            self._check_limit(value)
        return np.array(limits, float)

    def _check_limit(self, limit: float) -> None:
        typical = self.uncertainty_.typical_wear
        if not (isinstance(limit, Real) and typical / 100 < limit < 100 * typical):
            raise ValueError(
                f"limit={limit!r} is far from the training labels, which average {typical:.3g}. "
                "Give a positive number in the same unit."
            )
        final_wear = self.experts_.inputs.prior.curve[-1]
        if limit > DOUBTFUL_LIMIT * final_wear:
            warnings.warn(
                f"limit={limit!r} is far above the wear of the oldest training tools, about "
                f"{final_wear:.3g}, so wear will hardly ever advise a change. Check the limit.",
                stacklevel=2,
            )


def _check_shares(**shares: float) -> None:
    for name, value in shares.items():
        check_scalar(value, name, Real, min_val=0, max_val=1, include_boundaries="neither")


class WearTracker(Tracker):
    """Estimate each cut's wear from its tool's age, its conditions and its features so far.

    A wear-against-age prior and several sensor models are fused, each trusted as far as it held up
    on training tools that it had not seen. Where the sensors contradict the age, they take over.

    An estimate uses only the rows of its own tool, in the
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
    operation : str, default=None
        A column that tells a tool's operations apart, such as roughing and finishing. Each has its
        own usual load, and the tool has one wear. Several may share an age, and then count in the
        order in which the training table first has them.

    Attributes
    ----------
    weights_, sensor_weights_ : dict of str to float
        The trust in each expert, and in each of those that read no age. Both sum to one.
    held_out_error_ : dict of str to float
        Each expert's mean absolute error on held-out training tools.
    feature_names_in_ : ndarray of str
        The columns that it reads.
    features_ : list
        Those of them that are features.

    Notes
    -----
    One expert is a Gaussian process in age and conditions, the prior; the others are trees and
    ridge models on the features' levels and growths. They are fused twice, by weights that minimise
    the absolute error on held-out training tools: ``m`` from all of them, and ``s`` from those that
    read no age. The further the two are apart, the higher the chance ``p`` that the tool does not
    wear like the others. The estimate is the running maximum of ``(1 - p) * m + p * s``.

    Its error has the shape of the held-out errors, and the variance of that mixture. The remaining
    life is the age until a quantile reaches the limit, along the prior's curve at the tool's own
    rate. The manual's page on tracking wear has the whole method.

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
        operation: str | None = None,
    ) -> None:
        self.tool = tool
        self.age = age
        self.conditions = conditions
        self.measured = measured
        self.random_state = random_state
        self.features = features
        self.operation = operation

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
        self._learn(X, without_slipped_labels(cuts), labelled)
        return self

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Return R² over the cuts that have a reading."""
        return labelled_r2(y, self.predict(X), sample_weight)


class LifeTracker(Tracker):
    """Estimate the share of its life that each tool has used, without any wear reading.

    It learns from which tools were changed because they were worn out. `X` is as for
    :class:`WearTracker`. Reports and monitors take it with ``limit=1``.

    Parameters
    ----------
    tool, age, conditions, random_state, features, operation
        As in :class:`WearTracker`.

    Attributes
    ----------
    weights_, sensor_weights_, held_out_error_, feature_names_in_, features_
        As in :class:`WearTracker`.

    Notes
    -----
    This is :class:`WearTracker`'s model, with a cut's age over its tool's life in place of wear. A
    tool that was changed early, or is still in use, has a life longer than its last age. A first
    fit to the worn tools gives a distribution of its share at that age; the mean of the part below
    1 then labels it for a second fit. Only worn tools calibrate the intervals.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktoolwear import LifeTracker
    >>> lives = {"a": 8, "b": 10, "c": 12, "new": 5}
    >>> rows = [(tool, age, 1 + age / n) for tool, n in lives.items() for age in range(1, n + 1)]
    >>> cuts = pd.DataFrame(rows, columns=["tool", "age", "force"])
    >>> known = cuts[cuts["tool"] != "new"]
    >>> tracker = LifeTracker(random_state=0).fit(known, known["age"] == known["tool"].map(lives))
    >>> bool(tracker.predict(cuts)[-1] > 0.8)
    True
    """

    measured = None
    _most = 1.0

    def __init__(
        self,
        tool: str = "tool",
        age: str = "age",
        conditions: list[str] | None = None,
        random_state: Any = None,
        *,
        features: str | list[Any] = "all",
        operation: str | None = None,
    ) -> None:
        self.tool = tool
        self.age = age
        self.conditions = conditions
        self.random_state = random_state
        self.features = features
        self.operation = operation

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Learn from tool lives.

        Parameters
        ----------
        X : DataFrame
            A row for each cut.
        y : array-like of bool, of shape (n_cuts,)
            True on the last cut of each tool that was worn out, and false elsewhere.

        Returns
        -------
        self
            The fitted tracker.
        """
        cuts = self._read_training(X, y)
        cuts = replace(cuts, wear=self._shares(cuts))
        is_worn = ~np.isnan(cuts.wear)
        self._learn(X, cuts, is_worn)
        if not is_worn.all():
            forecast = self._forecast(cuts)
            spread = forecast.half_width(0.9) / normal_quantile(0.9)
            bounds = (np.array([[0], [1]]) - forecast.wear) / spread
            last = np.searchsorted(cuts.tool, cuts.tool, side="right") - 1
            ends, position = np.unique(last, return_inverse=True)
            used = truncnorm.mean(*bounds[:, ends], forecast.wear[ends], spread[ends])
            shares = used[position] * cuts.age / cuts.age[last].clip(1e-30)
            self._learn(X, replace(cuts, wear=np.where(is_worn, cuts.wear, shares)), is_worn)
        # Lives differ more from job to job than the wear at one load does.
        self.uncertainty_.lone_tool_spread = 0.4
        return self

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Return R² of the share of life, over the cuts of the tools that were worn out."""
        predicted = self.predict(X)  # which also checks X
        cuts, position = self.reader_.read(X, self._read_labels(X, y))
        return labelled_r2(self._shares(cuts)[position], predicted, sample_weight)

    def _read_labels(self, X: pd.DataFrame, y: Any) -> np.ndarray:
        labels = super()._read_labels(X, y)
        if not np.isin(labels, [0, 1]).all():
            raise ValueError(
                "y must be true on the last cut of each tool that was worn out, and false "
                "elsewhere. To learn from wear readings, use WearTracker."
            )
        return labels

    def _check_limit(self, limit: float) -> None:
        # A lower limit is far more likely a wear in millimetres than a share of a life.
        if not 0.5 < limit <= 1:
            raise ValueError(
                f"limit={limit!r} is no share of a life above 0.5. A LifeTracker knows no "
                "millimetres: pass limit=1, or a little less to change tools earlier."
            )

    def _shares(self, cuts: SortedCuts) -> np.ndarray:
        """Return each cut's age over its tool's life; NaN where that life has not ended."""
        ends = cuts.wear > 0
        last_age = cuts.per_tool(cuts.age).transform("max").to_numpy()
        if (is_early := ends & ((cuts.age < last_age) | (last_age == 0))).any():
            row = is_early.argmax()
            raise ValueError(
                f"y says that tool {cuts.tool_name[row]} was worn out at age "
                f"{cuts.age[row]:g}, but its cuts reach {last_age[row]:g}. Mark only its last cut, "
                "at an age above 0, and give a new edge a new name."
            )
        if not ends.any():
            raise ValueError("y is true nowhere. Mark the last cut of each tool that was worn out.")
        return cuts.age / np.where(np.isin(cuts.tool, cuts.tool[ends]), last_age, np.nan)
