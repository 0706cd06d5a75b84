"""Wear against age and cutting conditions, with no sensor: the tracker's prior."""

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import least_squares, minimize
from scipy.spatial.distance import cdist

from .._core.stored import StoredComponent
from ._history import SmoothedCuts

# The Gaussian process costs the cube of its rows, and a smooth curve needs few.
MAX_ROWS = 200
# A tool that wears this much faster than the median one had an accident, and shapes no curve.
ACCIDENT_FACTOR = 5.0
# The standard deviation of the prior on the logarithm of each kernel's weight.
LOG_WEIGHT_SPREAD = 3
GOLDEN_RATIO = (5**0.5 - 1) / 2


class Standardiser(StoredComponent, kind="standardiser"):
    """Centre and scale columns, and clip far values. An empty cell stays empty."""

    mean: np.ndarray
    scale: np.ndarray
    max_deviations: float = 4.0

    def __init__(self, values: np.ndarray) -> None:
        n_filled = (~np.isnan(values)).sum(axis=0).clip(1)
        self.mean = np.nansum(values, axis=0) / n_filled
        spread = np.sqrt(np.nansum((values - self.mean) ** 2, axis=0) / n_filled)
        self.scale = np.where(spread > 1e-12 * np.abs(self.mean), spread, np.inf)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).clip(-self.max_deviations, self.max_deviations)


class Prior(StoredComponent, kind="prior"):
    """A Gaussian process in dose: age, run faster or slower by the conditions of each cut.

    With standardised conditions ``c``, a cut adds ``exp(c @ effects)`` times its age to the dose
    ``d``. The effects are those of a ridge fit of ``wear = a + b * d ** p``. Then::

        wear = level + slope * d + bend * d ** 2 + shape(sqrt(d)) + set_up(c) * d + tool(d) + noise

    Each term has a kernel, and the kernels' weights maximise the marginal likelihood. ``tool`` is
    an offset, a slope and a random walk of each tool's own, and predicts nothing for another.
    """

    standardise: Standardiser
    mean: float
    scale: float
    effects: np.ndarray
    age_unit: float
    doses: np.ndarray
    settings: np.ndarray
    kernel_weights: np.ndarray
    dual: np.ndarray
    grid: np.ndarray
    curve: np.ndarray
    final_slope: float
    # Past the training doses, growth halves within this share of the largest one.
    damping_share: float = 0.5
    # How fast the curve's shape may change, against the square root of the dose.
    shape_decay: float = 2.0
    # Early in life the wear so far says little, so a tool's rate starts from the typical tool's,
    # as if this share of the spread in wear had already been seen at that rate.
    rate_inertia: float = 0.5
    rate_bounds: tuple[float, float] = (0.2, 5.0)

    def __init__(self, cuts: SmoothedCuts, uses_conditions: bool) -> None:
        labelled = np.flatnonzero(~np.isnan(cuts.wear))
        # Columns that never vary are standardised to zero.
        self.standardise = Standardiser(cuts.conditions * uses_conditions)
        wear = cuts.wear[labelled]
        self.mean = wear.mean()
        self.scale = wear.std() if np.ptp(wear) else 1.0
        self._fit_pace(cuts, labelled)
        usual = self._without_accidents(cuts, labelled)
        rows = usual[spread_evenly(len(usual), MAX_ROWS)]
        self.doses = self.dose(cuts)[rows]
        self.settings = self.conditions(cuts)[rows]
        self._fit_process(cuts.tool[rows], (cuts.wear[rows] - self.mean) / self.scale)

        # The typical tool's curve, made to rise, so that it can be inverted and extended.
        self.grid = np.linspace(0, self.doses.max() or 1.0, 101)
        typical = self._process(self.grid, None)
        slope = max(np.ptp(typical), 0.1 * self.scale) / self.grid[-1]
        steps = np.maximum(np.diff(typical), 0.05 * slope * self.grid[1])
        self.curve = typical[0] + np.r_[0, steps.cumsum()]
        self.final_slope = max(steps[-25:].mean() / self.grid[1], slope)

    def conditions(self, cuts: SmoothedCuts) -> np.ndarray:
        """Return the standardised conditions; an unknown one is taken as average."""
        return np.nan_to_num(self.standardise(cuts.conditions))

    def pace(self, cuts: SmoothedCuts) -> np.ndarray:
        """Return the dose that each cut gives for a unit of age."""
        return np.exp(np.vecdot(self.conditions(cuts), self.effects)) / self.age_unit

    def dose(self, cuts: SmoothedCuts) -> np.ndarray:
        """Return each tool's dose so far."""
        steps = cuts.age - cuts.previous("age", cuts.age, 0)
        return cuts.running("dose", np.add, steps * self.pace(cuts))

    def predict(self, cuts: SmoothedCuts) -> np.ndarray:
        """Return the wear expected from age and conditions alone."""
        dose = self.dose(cuts)
        seen = dose.clip(max=self.grid[-1])
        # A tool that outlives all training tools is probably a slow one, so its growth is damped.
        reach = self.grid[-1] * self.damping_share
        beyond = self.final_slope * reach * np.log1p((dose - seen) / reach)
        return self._process(seen, self.conditions(cuts)) + beyond

    def rise(self, dose: np.ndarray, wear: np.ndarray, later_dose: np.ndarray) -> np.ndarray:
        """Follow the typical curve from here on, as much faster as this tool has been so far."""
        return self._rate(dose, wear) * (self._wear_at(later_dose) - self._wear_at(dose))

    def dose_for(self, dose: np.ndarray, wear: np.ndarray, rise: np.ndarray) -> np.ndarray:
        """Invert `rise`: return the further dose."""
        later = self._dose_at(self._wear_at(dose) + rise / self._rate(dose, wear))
        return (later - dose).clip(0) * (rise > 0)

    def _rate(self, dose: np.ndarray, wear: np.ndarray) -> np.ndarray:
        inertia = self.rate_inertia * self.scale - self.curve[0]
        return ((wear + inertia) / (self._wear_at(dose) + inertia)).clip(*self.rate_bounds)

    def _wear_at(self, dose: np.ndarray) -> np.ndarray:
        """Return the typical tool's wear."""
        beyond = (dose - self.grid[-1]).clip(0)
        return np.interp(dose, self.grid, self.curve) + self.final_slope * beyond

    def _dose_at(self, wear: np.ndarray) -> np.ndarray:
        """Invert `_wear_at`."""
        beyond = (wear - self.curve[-1]).clip(0)
        return np.interp(wear, self.curve, self.grid) + beyond / self.final_slope

    def _fit_pace(self, cuts: SmoothedCuts, labelled: np.ndarray) -> None:
        """Fit a power law in dose, for the conditions' effects on the pace alone."""
        n_effects = cuts.conditions.shape[1]
        self.effects = np.zeros(n_effects)
        self.age_unit = cuts.age.mean() or 1.0
        if not np.isfinite(self.standardise.scale).any():
            return
        conditions = self.conditions(cuts)
        wear = cuts.wear[labelled] / self.scale
        first = cuts.first
        steps = cuts.age - cuts.previous("age", cuts.age, 0)

        def residuals(parameters: np.ndarray) -> np.ndarray:
            offset, gain, power = parameters[:3]
            effects = parameters[3:]
            gained = steps * np.exp(conditions @ effects) / self.age_unit
            total = gained.cumsum()
            dose = (total - (total - gained)[first]).clip(0)
            return np.r_[offset + gain * dose[labelled] ** power - wear, effects]

        lower = np.r_[-np.inf, 0, 0.3, [-2] * n_effects]
        upper = np.r_[np.inf, 99, 3, [2] * n_effects]
        start = np.r_[0, 1, 1, self.effects]
        self.effects = least_squares(residuals, start, bounds=(lower, upper), max_nfev=30).x[3:]
        self.age_unit *= self.dose(cuts).mean() or 1.0

    def _without_accidents(self, cuts: SmoothedCuts, labelled: np.ndarray) -> np.ndarray:
        """Drop the fastest outliers, whose slope would turn the others' common one into noise."""
        table = pd.DataFrame({"wear": cuts.wear, "dose": self.dose(cuts)}).iloc[labelled]
        by_tool = table.groupby(cuts.tool[labelled])
        spans = by_tool.max() - by_tool.min()
        rates = (spans["wear"] / spans["dose"])[(spans > 0).all(axis=1)]
        accidents = rates.index[rates > ACCIDENT_FACTOR * rates.median()]
        return labelled[~np.isin(cuts.tool[labelled], accidents)]

    def _shared_kernels(self, dose: np.ndarray, conditions: np.ndarray | None) -> list[np.ndarray]:
        """Return the covariances with the training rows: level, slope, bend, shape, set-up."""
        linear = np.outer(dose, self.doses)
        distance = np.subtract.outer(np.sqrt(dose), np.sqrt(self.doses))  # (n_cuts, n_rows)
        shape = np.exp(-self.shape_decay * distance**2)
        others = self.settings if conditions is None else conditions
        alike = np.exp(-0.5 * cdist(others, self.settings, "sqeuclidean") / max(1, others.shape[1]))
        alike = alike.mean(axis=0) if conditions is None else alike
        return [np.ones_like(linear), linear, linear**2, shape, alike * linear]

    def _fit_process(self, tool: np.ndarray, wear: np.ndarray) -> None:
        """Weigh the kernels by marginal likelihood. Each tool's own drift is noise to the rest.

        With the logarithms ``t`` of the weights, ``K = sum(exp(t[i]) * K[i])`` and ``a = K⁻¹ y``::

            loss = y @ a / 2 + log(det(K)) / 2 + sum((t - t0) ** 2) / (2 * s ** 2)
            d loss / d t[i] = exp(t[i]) * trace((K⁻¹ - a aᵀ) K[i]) / 2 + (t[i] - t0[i]) / s ** 2

        The last term of each is a normal prior on ``t``. The others are equations 5.8 and 5.9 of
        Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006, negated.
        """
        shared = self._shared_kernels(self.doses, self.settings)
        same = np.equal.outer(tool, tool)
        identity = np.eye(len(tool))
        linear = shared[1]
        walk = np.minimum.outer(self.doses, self.doses)
        own = [same, same * linear, same * walk, identity, identity * linear]
        kernels = np.array(shared + own)
        sizes = np.einsum("kii->k", kernels) / len(tool) + 1e-12
        kernels = kernels.reshape(len(kernels), -1) / sizes[:, None]  # (n_kernels, n_rows ** 2)
        usual_logs = np.log([0.1] * len(shared) + [0.01] * len(own))  # t0

        def factor(logs: np.ndarray) -> tuple:
            covariance = (np.exp(logs) @ kernels).reshape(identity.shape)  # K
            return cho_factor(covariance + 1e-6 * identity)

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            cholesky = factor(logs)
            inverse = cho_solve(cholesky, identity)
            dual = inverse @ wear  # a
            deviations = (logs - usual_logs) / LOG_WEIGHT_SPREAD
            half_log_determinant = np.log(np.diag(cholesky[0])).sum()
            value = (wear @ dual + deviations @ deviations) / 2 + half_log_determinant
            # For symmetric matrices, trace(A B) is the dot product of their entries.
            traces = kernels @ (inverse - np.outer(dual, dual)).ravel()  # (n_kernels,)
            return value, np.exp(logs) * traces / 2 + deviations / LOG_WEIGHT_SPREAD

        bounds = [(-14, 5)] * len(kernels)
        logs = minimize(loss, usual_logs, jac=True, bounds=bounds, options={"maxiter": 25}).x
        self.kernel_weights = (np.exp(logs) / sizes)[: len(shared)]
        self.dual = cho_solve(factor(logs), wear)

    def _process(self, dose: np.ndarray, conditions: np.ndarray | None) -> np.ndarray:
        kernels = self._shared_kernels(dose, conditions)
        covariance = sum(w * kernel for w, kernel in zip(self.kernel_weights, kernels, strict=True))
        return self.mean + self.scale * np.vecdot(covariance, self.dual)


def spread_evenly(n_rows: int, n_chosen: int) -> np.ndarray:
    """Choose rows by a sequence that never falls in step with the tools' lengths."""
    return np.sort(np.argsort(np.arange(n_rows) * GOLDEN_RATIO % 1)[:n_chosen])
