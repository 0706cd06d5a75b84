"""What the trackers share: screen, prior, experts, estimate, and the answers from its forecast."""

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
from ._experts import Experts
from ._findings import Findings
from ._forecast import Forecast
from ._held_out import N_STRETCHES, estimate_held_out, weigh_experts
from ._history import Past
from ._prior import Prior
from ._reader import TableReader, read_labels
from ._screen import Screen
from ._tracks import Cuts, Tracks
from ._uncertainty import Uncertainty

# About the cheapest where an overrun costs one tool, and a life is known within a quarter.
DEFAULT_RISK = 0.15
# No remaining life exceeds this many times the longest life in training.
LIFE_MARGIN = 1.5
# A step in age this much longer than usual is a gap in the record, not one long cut.
GAP_FACTOR = 4
REPORT_COLUMNS = ("wear", "lower", "upper", "remaining_life", "change", "status", "detail")


class Tracker(RegressorMixin, BaseEstimator):
    """Follow a quantity that rises through a tool's life. A subclass's `fit` says which."""

    reader_: TableReader
    screen_: Screen | None = None  # a tracker from a file of format 1 has none
    experts_: Experts
    uncertainty_: Uncertainty
    weights_: dict[str, float]
    held_out_error_: dict[str, float]
    typical_step_: float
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
    # Read by evaluation.compare: unlabelled cuts are part of a tool's history.
    _learns_from_unlabelled = True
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

    def _read_training(self, X: pd.DataFrame, y: Any) -> Cuts:
        self._validate_params()
        # If this fit fails, the last one's experts must not answer for the new columns.
        self.__dict__.pop("uncertainty_", None)
        conditions = [] if self.conditions is None else list(self.conditions)
        self.reader_ = TableReader(X, self.tool, self.age, conditions, self.measured, self.features)
        return self.reader_.read(X, self._read_labels(X, y))[0]

    def _tool_names(self, X: pd.DataFrame) -> pd.Index:
        return pd.factorize(X[self.tool], sort=True)[1]

    def _learn(self, X: pd.DataFrame, cuts: Cuts, is_measured: np.ndarray) -> None:
        """Fit to the labels of `cuts`. Those that are not measured calibrate nothing."""
        is_measured = is_measured & ~np.isnan(cuts.wear)
        if is_measured.sum() < N_STRETCHES or np.isinf(cuts.wear).any():
            raise ValueError(
                f"y must label at least {N_STRETCHES} cuts at different ages, and hold no "
                f"infinity; it labels {is_measured.sum()}. Mark cuts without a reading by NaN."
            )
        self.screen_ = Screen(cuts, self.reader_)
        tracks, _ = self.screen_.apply(cuts, self.reader_)
        seed = check_random_state(self.random_state).randint(2**31)
        # On matrices this small, BLAS threads cost more than they give.
        with threadpool_limits(1, "blas"):
            held_out, uses_conditions = estimate_held_out(tracks, seed)
            prior = Prior(tracks, uses_conditions)
            self.experts_ = Experts(tracks, prior, seed, is_final=True)
        estimates, wear = held_out[is_measured], tracks.wear[is_measured]
        weights = weigh_experts(estimates, wear, len(set(tracks.tool[is_measured])))
        self.weights_ = dict(zip(held_out, weights.tolist(), strict=True))
        self.held_out_error_ = estimates.sub(wear, axis=0).abs().mean().to_dict()
        known = np.isin(tracks.tool, tracks.tool[is_measured])
        fused, expected = held_out[known].to_numpy() @ weights, held_out["prior"][known].to_numpy()
        self.uncertainty_ = Uncertainty(tracks[known], fused, expected, prior)
        self.typical_step_ = self.screen_.jobs.typical_step
        self.longest_life_ = LIFE_MARGIN * self.screen_.jobs.oldest
        self.feature_names_in_ = X.columns[X.columns.isin(self.reader_.columns)].to_numpy(object)
        self.n_features_in_ = len(self.feature_names_in_)

    def _report(
        self, X: pd.DataFrame, limit: float, coverage: float, risk: float, past: Past
    ) -> tuple[dict[str, np.ndarray], Past]:
        check_is_fitted(self)
        self._check_limit(limit)
        _check_shares(coverage=coverage, risk=risk)

        def ask(forecast: Forecast) -> list[np.ndarray]:
            wear = np.clip([forecast.wear, *forecast.interval(coverage).T], None, self._most)
            advice = forecast.remaining_life(limit, 0.5), forecast.change(limit, risk)
            return [*wear, *advice, forecast.found.status, forecast.found.detail]

        columns, past = self._answer(X, ask, past)
        return dict(zip(REPORT_COLUMNS, columns, strict=True)), past

    def _answer(
        self, X: pd.DataFrame, ask: Callable[[Forecast], list[np.ndarray]], past: Past
    ) -> tuple[list[np.ndarray], Past]:
        """Return what `ask` reads from the forecast for each row of `X`, and the last tool's past.

        The first tool goes on from `past`.
        """
        check_is_fitted(self)
        answers, taken = [], []
        for rows, goes_on in self.reader_.parts(X):
            part = X if len(rows) == len(X) else X.iloc[rows]
            cuts, position = self.reader_.read(part)
            self.uncertainty_.check_readings(cuts.reading[position], part.index, self.measured)
            cuts.before, past = past if goes_on else {}, cuts.after
            answers.append([cells[position] for cells in ask(self._forecast(cuts))])
            taken.append(rows)
        order = np.concatenate(taken).argsort()
        return [np.concatenate(parts)[order] for parts in zip(*answers, strict=True)], past

    def _forecast(self, cuts: Cuts) -> Forecast:
        if self.screen_ is None:
            tracks, found = self.reader_.follow(cuts, cuts.is_first), Findings.none(len(cuts.tool))
        else:
            tracks, found = self.screen_.apply(cuts, self.reader_)
        estimates, known = self.experts_.predict(tracks), self.uncertainty_
        fused = sum(weight * estimates[name] for name, weight in self.weights_.items())
        fused = np.where(found.is_unfamiliar, estimates["trees"], fused)
        prior, expected = self.experts_.inputs.prior, estimates["prior"]
        # Past the training ages nothing vouches for the sensors, and wear keeps the prior's pace.
        is_beyond = tracks.age > (np.inf if self.screen_ is None else self.screen_.jobs.oldest)
        rise = np.fmax(expected - tracks.previous("prior", expected), 0)
        beyond = tracks.running("beyond", np.add, rise * (is_beyond & ~found.is_unfamiliar))
        fused = known.never_falling(tracks, fused - beyond, expected, found.is_afresh) + beyond
        used = replace(tracks, reading=known.plausible_readings(tracks.reading, fused, found))
        dose, step = prior.dose(tracks), self._next_steps(tracks)
        wear, kept = known.apply_readings(used, fused, dose, found.is_afresh)
        unseen = (tracks.at_first("first prior", expected) - known.fresh_wear).clip(0)
        longest = self.longest_life_
        return Forecast(prior, known, used, found, dose, wear, kept, unseen, step, longest)

    def _next_steps(self, tracks: Tracks) -> np.ndarray:
        """Expect each tool's next cut to be as long as its last, unless that was a gap."""
        step = tracks.age - tracks.previous("age", tracks.age)
        step = np.where(step > 0, step, self.typical_step_)
        usual = np.fmax(tracks.previous("step", step), self.typical_step_)
        return np.where(step > GAP_FACTOR * usual, usual, step)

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
