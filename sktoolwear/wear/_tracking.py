"""What the trackers share: from a table to a forecast, and from that to the answers."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from .._core.compat import StrOptions
from ._cuts import SmoothedCuts, SortedCuts
from ._experts import Experts
from ._faults import FaultDetector
from ._findings import Findings
from ._forecast import Forecast
from ._held_out import N_STRETCHES, estimate_held_out, weigh_experts
from ._history import RunningState
from ._labels import read_labels
from ._prior import Prior
from ._reader import TableReader
from ._uncertainty import Uncertainty

# About the cheapest where an overrun costs one tool, and a life is known within a quarter.
DEFAULT_RISK = 0.15
# No remaining life exceeds this many times the longest life in training.
LIFE_MARGIN = 1.5
REPORT_COLUMNS = ("wear", "lower", "upper", "remaining_life", "change", "status", "detail")


class Tracker(RegressorMixin, BaseEstimator):
    """Follow a quantity that rises through a tool's life. A subclass's `fit` says which."""

    reader_: TableReader
    fault_detector_: FaultDetector
    experts_: Experts
    uncertainty_: Uncertainty
    weights_: dict[str, float]
    held_out_error_: dict[str, float]
    longest_life_: float
    n_features_in_: int
    feature_names_in_: np.ndarray

    tool: str
    age: str
    conditions: list[str] | None
    measured: str | None
    random_state: Any
    features: str | list[Any]
    _most = np.inf
    _parameter_constraints: dict[str, list] = {
        "tool": [str],
        "age": [str],
        "conditions": ["array-like", None],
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
        check_is_fitted(self)
        self._check_limit(limit)
        _check_shares(quantile=quantile)
        (life,), _ = self._answer(X, lambda ahead: [ahead.remaining_life(limit, quantile)], {})
        return life

    def report(
        self, X: pd.DataFrame, limit: float, *, coverage: float = 0.9, risk: float = DEFAULT_RISK
    ) -> pd.DataFrame:
        """Return all answers from one pass over `X`, as :func:`wear_report` describes them."""
        return pd.DataFrame(self._report(X, limit, coverage, risk, {})[0], X.index)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "uncertainty_")

    def _read_labels(self, X: pd.DataFrame, y: Any) -> np.ndarray:
        return read_labels(X, y)

    def _read_training(self, X: pd.DataFrame, y: Any) -> SortedCuts:
        self._validate_params()
        # If this fit fails, the last one's experts must not answer for the new columns.
        self.__dict__.pop("uncertainty_", None)
        conditions = [] if self.conditions is None else list(self.conditions)
        self.reader_ = TableReader(X, self.tool, self.age, conditions, self.measured, self.features)
        return self.reader_.read(X, self._read_labels(X, y))[0]

    def _tool_names(self, X: pd.DataFrame) -> pd.Index:
        return pd.factorize(X[self.tool], sort=True)[1]

    def _learn(self, X: pd.DataFrame, given: SortedCuts, is_measured: np.ndarray) -> None:
        """Fit to the given cuts' labels. Those that are not measured calibrate nothing."""
        is_measured = is_measured & ~np.isnan(given.wear)
        if is_measured.sum() < N_STRETCHES or np.isinf(given.wear).any():
            raise ValueError(
                f"y must label at least {N_STRETCHES} cuts at different ages, and hold no "
                f"infinity; it labels {is_measured.sum()}. Mark cuts without a reading by NaN."
            )
        self.fault_detector_ = FaultDetector(given, self.reader_)
        cuts, _ = self.fault_detector_.apply(given, self.reader_)
        seed = check_random_state(self.random_state).randint(2**31)
        # On matrices this small, BLAS threads cost more than they give.
        with threadpool_limits(1, "blas"):
            held_out, uses_conditions = estimate_held_out(cuts, seed)
            prior = Prior(cuts, uses_conditions)
            self.experts_ = Experts(cuts, prior, seed, is_final=True)
        estimates = held_out[is_measured]
        wear = cuts.wear[is_measured]
        weights = weigh_experts(estimates, wear, len(set(cuts.tool[is_measured])))
        self.weights_ = dict(zip(held_out, weights.tolist(), strict=True))
        self.held_out_error_ = estimates.sub(wear, axis=0).abs().mean().to_dict()
        known = np.isin(cuts.tool, cuts.tool[is_measured])
        fused = held_out[known].to_numpy() @ weights
        expected = held_out["prior"][known].to_numpy()
        self.uncertainty_ = Uncertainty(cuts[known], fused, expected, prior)
        self.longest_life_ = LIFE_MARGIN * self.fault_detector_.jobs.oldest
        self.feature_names_in_ = X.columns[X.columns.isin(self.reader_.columns)].to_numpy(object)
        self.n_features_in_ = len(self.feature_names_in_)

    def _report(
        self, X: pd.DataFrame, limit: float, coverage: float, risk: float, state: RunningState
    ) -> tuple[dict[str, np.ndarray], RunningState]:
        check_is_fitted(self)
        self._check_limit(limit)
        _check_shares(coverage=coverage, risk=risk)

        def ask(forecast: Forecast) -> list[np.ndarray]:
            with_bounds = np.clip([forecast.wear, *forecast.interval(coverage).T], None, self._most)
            life = forecast.remaining_life(limit, 0.5)
            change = forecast.change(limit, risk)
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
        cuts, found = self.fault_detector_.apply(given, self.reader_)
        estimates = self.experts_.predict(cuts)
        fused = self._fuse(cuts, estimates, found)

        readings = uncertainty.plausible_readings(cuts.reading, fused, found)
        cuts = replace(cuts, reading=readings)
        dose = prior.dose(cuts)
        wear, kept = uncertainty.apply_readings(cuts, fused, dose, found.is_afresh)

        wear_at_start = cuts.at_first("first prior", estimates["prior"])
        return Forecast(
            prior=prior,
            uncertainty=uncertainty,
            cuts=cuts,
            found=found,
            dose=dose,
            wear=wear,
            kept=kept,
            unseen_wear=(wear_at_start - uncertainty.fresh_wear).clip(0),
            step=self.fault_detector_.jobs.next_steps(cuts),
            longest_life=self.longest_life_,
        )

    def _fuse(
        self, cuts: SmoothedCuts, estimates: dict[str, np.ndarray], found: Findings
    ) -> np.ndarray:
        """Return one estimate for each cut from all the experts', which never falls."""
        weighted_mean = sum(weight * estimates[name] for name, weight in self.weights_.items())
        # The trees read no age and stay within the labels, so they serve best on another job.
        on_other_job = estimates.get("trees", weighted_mean)
        estimate = np.where(found.is_unfamiliar, on_other_job, weighted_mean)

        # Past the training ages nothing vouches for the sensors, and wear keeps the prior's pace.
        expected = estimates["prior"]
        expected_rise = np.fmax(expected - cuts.previous("prior", expected), 0)
        is_beyond = (cuts.age > self.fault_detector_.jobs.oldest) & ~found.is_unfamiliar
        rise_beyond = cuts.running("beyond", np.add, expected_rise * is_beyond)
        within = estimate - rise_beyond
        highest = self.uncertainty_.never_falling(cuts, within, expected, found.is_afresh)
        return highest + rise_beyond

    def _check_limit(self, limit: float) -> None:
        typical = self.uncertainty_.typical_wear
        if not typical / 100 < limit < 100 * typical:
            raise ValueError(
                f"limit={limit!r} is far from the training labels, which average {typical:.3g}. "
                "Give a positive limit in the same unit."
            )


def _check_shares(**shares: float) -> None:
    for name, value in shares.items():
        check_scalar(value, name, Real, min_val=0, max_val=1, include_boundaries="neither")
