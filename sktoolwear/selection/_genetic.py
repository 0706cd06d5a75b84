"""Feature selection by a genetic algorithm."""

import warnings
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from .._core.checks import COUNT
from .._core.compat import HasMethods, Interval, StrOptions
from .._core.resources import check_fits_in_memory
from ._evolution import Evolution
from ._fitness import RidgeFitness, Splits, estimator_fitness, rank_features

PROBABILITY = Interval(Real, 0, 1, closed="both")
# A ranked first population holds no larger subsets; crossover and mutation may grow them.
MAX_SEED_SIZE = 256


class GAFeatureSelector(SelectorMixin, BaseEstimator):
    """Select features with a genetic algorithm whose fitness is a cross-validated score.

    The folds are fixed once, no subset is scored twice, and of two equal subsets the smaller wins.

    Parameters
    ----------
    estimator : classifier or regressor, default=None
        The model that is scored. ``None`` is a ridge model in closed form, scored by its R² on the
        target or on the class indicators, less a price for each feature. It treats a `y` of
        fractional numbers, or of many different integers, as a regression target.
    population_size : int, default=50
        Subsets in each generation.
    n_generations : int, default=8
        Generations after the first.
    crossover_probability : float, default=0.5
        The chance that two parents exchange features.
    mutation_probability : float, default=0.2
        The chance that a child gains or loses a few features.
    cv : int, splitter or iterable of splits, default=5
        With ``groups``, an integer gives ``min(cv, n_groups)`` group folds; without, shuffled
        folds that are stratified for classes.
    scoring : str or callable, default=None
        ``None`` is the estimator's own score. With a scoring but no estimator, scikit-learn's ridge
        is fitted for each subset.
    max_features : int, default=None
        The most features that a subset may keep.
    n_jobs : int, default=None
        Subsets scored at once, through joblib. The closed form is too quick to gain from it.
    random_state : int, RandomState or None, default=None
        Decides the folds and the search.
    init : {"ranked", "random"}, default="ranked"
        The first population. ``"ranked"`` holds the best features of two rankings, at many sizes,
        and some random subsets. ``"random"`` holds random binary strings, as in the paper: each
        keeps a feature with a chance of one half.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        The mask of the best subset.
    best_score_ : float
        Its fitness. It was chosen for that score, so it is no estimate of accuracy.
    feature_importances_ : ndarray of shape (n_features,)
        The share of the `population_size` fittest distinct subsets that keep each feature.
    history_ : dict of lists
        For each generation: ``generation``, ``best_score``, ``mean_score``, the best subset's
        ``n_features``, and ``n_evaluated`` so far.

    Notes
    -----
    Parents win tournaments of three, and exchange features by uniform crossover. A mutation adds or
    drops a few features, and the best subset always survives.

    References
    ----------
    M. Umar et al., "Milling Machine Fault Diagnosis Using Acoustic Emission and Hybrid Deep
    Learning with Feature Optimization", Applied Sciences 14(22), 10404, 2024,
    doi:10.3390/app142210404.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import GAFeatureSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 30))
    >>> selector = GAFeatureSelector(max_features=2, random_state=0).fit(X, X[:, 3] - X[:, 17])
    >>> selector.get_support(indices=True)
    array([ 3, 17])
    """

    n_features_in_: int
    feature_names_in_: np.ndarray
    support_: np.ndarray
    best_score_: float
    feature_importances_: np.ndarray
    history_: dict[str, list]
    __metadata_request__fit = {"groups": True}
    _parameter_constraints = {
        "estimator": [HasMethods(["fit"]), None],
        "population_size": [Interval(Integral, 2, None, closed="left")],
        "n_generations": [Interval(Integral, 0, None, closed="left")],
        "crossover_probability": [PROBABILITY],
        "mutation_probability": [PROBABILITY],
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
        "max_features": [COUNT, None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "init": [StrOptions({"ranked", "random"})],
    }

    def __init__(
        self,
        estimator: Any = None,
        population_size: int = 50,
        n_generations: int = 8,
        crossover_probability: float = 0.5,
        mutation_probability: float = 0.2,
        cv: Any = 5,
        scoring: Any = None,
        max_features: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        init: str = "ranked",
    ) -> None:
        self.estimator = estimator
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_probability = crossover_probability
        self.mutation_probability = mutation_probability
        self.cv = cv
        self.scoring = scoring
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.init = init

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search for the best subset.

        Parameters
        ----------
        X : array-like of shape (n_cuts, n_features)
            The table.
        y : array-like of shape (n_cuts,)
            Classes or numbers.
        groups : array-like of shape (n_cuts,), default=None
            Each cut's tool, so that subsets are scored on unseen tools.

        Returns
        -------
        self
            The fitted selector.
        """
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        check_consistent_length(y, groups)
        rng = check_random_state(self.random_state)
        classes = self._has_classes(y)
        targets = (y[:, None] == np.unique(y) if classes else y[:, None]).astype(float)
        splits = self._split(X, y, groups, classes, rng)
        closed_form = self.estimator is None and self.scoring is None
        if closed_form:
            check_fits_in_memory(2 * len(splits) * X.shape[1] ** 2, "Each fold's Gram matrix")
            fitness: Any = RidgeFitness(X, targets, splits)
        else:
            ridge = make_pipeline(StandardScaler(), RidgeClassifier() if classes else Ridge())
            estimator = ridge if self.estimator is None else self.estimator
            scorer = check_scoring(estimator, self.scoring)
            fitness = partial(
                estimator_fitness, estimator=estimator, scorer=scorer, X=X, y=y, splits=splits
            )

        limit = min(self.max_features or X.shape[1], X.shape[1])
        masks = self._first_population(X, targets, min(limit, MAX_SEED_SIZE), rng)
        # On matrices this small, BLAS threads cost more than they give.
        with (
            threadpool_limits(1, "blas"),
            Parallel(n_jobs=1 if closed_form else self.n_jobs) as parallel,
        ):
            search = Evolution(lambda new: parallel(map(delayed(fitness), new)), limit, rng)
            search.run(
                masks, self.n_generations, self.crossover_probability, self.mutation_probability
            )
        fittest = search.fittest(self.population_size)
        self.support_ = fittest[0]
        self.best_score_ = search.history["best_score"][-1]
        self.feature_importances_ = fittest.mean(axis=0)
        self.history_ = search.history
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _has_classes(self, y: np.ndarray) -> bool:
        if self.estimator is not None and (
            is_classifier(self.estimator) or is_regressor(self.estimator)
        ):
            return is_classifier(self.estimator)
        # Whole micrometres are numbers too: classes repeat.
        if y.dtype.kind in "iuf" and len(np.unique(y)) > max(20, len(y) // 10):
            return False
        return type_of_target(y, raise_unknown=True) != "continuous"

    def _split(
        self, X: np.ndarray, y: np.ndarray, groups: Any, classes: bool, rng: np.random.RandomState
    ) -> Splits:
        if not isinstance(self.cv, Integral):
            return list(check_cv(self.cv, y, classifier=classes).split(X, y, groups))
        n_folds = int(self.cv)
        if groups is not None:
            n_groups = len(np.unique(groups))
            if n_groups > 1:
                return list(GroupKFold(min(n_folds, n_groups)).split(X, y, groups))
            warnings.warn("All rows are in one group, so the folds divide its rows.", stacklevel=3)
        stratify = classes and np.unique(y, return_counts=True)[1].min() >= n_folds
        folds = StratifiedKFold if stratify else KFold
        return list(folds(min(n_folds, len(y)), shuffle=True, random_state=rng).split(X, y))

    def _first_population(
        self, X: np.ndarray, targets: np.ndarray, largest: int, rng: np.random.RandomState
    ) -> np.ndarray:
        shape = (self.population_size, X.shape[1])
        if self.init == "random":
            return rng.random(shape) < 0.5
        masks = np.zeros(shape, dtype=bool)
        alone, forward = rank_features(X, targets, largest)
        n_ranked = max(1, 2 * self.population_size // 5)
        sizes = np.unique(np.geomspace(1, largest, n_ranked).round().astype(int))
        subsets = [order[:size] for size in sizes[::-1] for order in (forward, alone)]
        while len(subsets) < len(masks):
            subsets.append(rng.choice(X.shape[1], rng.randint(1, largest // 2 + 2), replace=False))
        for mask, subset in zip(masks, subsets, strict=False):
            mask[subset] = True
        return masks
