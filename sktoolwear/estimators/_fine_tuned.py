"""Go on from a fitted network, with a few cuts from another speed, machine or tool."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.checks import check_labelled
from ._network import Network

# A new head starts from nothing, so it has further to go than the layers before it.
NEW_HEAD_RATE = 10
# These belong to the first training: to its rows, its rates or its files.
FIRST_TRAINING_ONLY = (
    "callbacks__",
    "optimizer__lr",
    "iterator_train__sampler",
    "iterator_train__batch_sampler",
    "iterator_train__drop_last",
)


class FineTuned(BaseEstimator):
    """Train a copy of a fitted network further, on cuts from new conditions.

    Parameters
    ----------
    model : estimator
        A fitted network, or a fitted Pipeline or search that ends in one. It is left unchanged, and
        ``clone`` keeps it fitted. The steps before the network are not fitted again.
    lr : float, default=0.003
        The peak of one cosine cycle of the learning rate. A new head gets ten times as much.
    max_epochs : int, default=50
        Passes over the new cuts.
    freeze : str or list of str, default=None
        The layers or weights that stay as they are, by their names in the module's ``state_dict``,
        such as ``"branches"`` or ``"temporal.[01]"``. ``*`` matches anything. A new head always
        learns.
    random_state : int, RandomState or None, default=None
        Decides the shuffling, dropout and the network's augmentation.

    Attributes
    ----------
    estimator_ : estimator
        The fine-tuned copy of the network or Pipeline.
    classes_ : ndarray
        A classifier's labels. They are the model's if it knows every label in ``y``. Otherwise they
        are those in ``y``, and the last linear layer of the module's ``head`` starts anew.

    Notes
    -----
    The loss, the kind of optimiser, the batch size and ``augment`` are the network's own. Its
    callbacks, validation split and sampler are not used.

    A network forgets the classes that it no longer sees, so ``fit`` warns if ``y`` lacks some.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import DenseClassifier, FineTuned
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> net = DenseClassifier(random_state=0).fit(X, np.where(X[:, 0] > 0, "worn", "sharp"))
    >>> tuned = FineTuned(net, random_state=0).fit(X[:3], ["chipped", "sharp", "worn"])
    >>> tuned.classes_.tolist(), net.classes_.tolist()
    (['chipped', 'sharp', 'worn'], ['sharp', 'worn'])
    """

    estimator_: Any
    _parameter_constraints = {"freeze": [str, list, tuple, None]}  # the network checks the others

    def __init__(
        self,
        model: Any,
        *,
        lr: float = 3e-3,
        max_epochs: int = 50,
        freeze: str | list[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.lr = lr
        self.max_epochs = max_epochs
        self.freeze = freeze
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new copy of `model`.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts, as `model` takes them. One for each class is enough to run.
        y : array-like of shape (n_cuts,)
            The targets.
        sample_weight : array-like of shape (n_cuts,), default=None
            Each cut's weight in the loss.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        estimator = deepcopy(_unwrapped(self.model))
        *earlier, network = _steps(estimator)
        if not isinstance(network, Network):
            raise TypeError(
                f"model must be a network or end in one, but ends in {type(network).__name__}. "
                "Fit other models again, on the old and the new cuts together."
            )
        check_is_fitted(network, msg="FineTuned goes on from a fitted model. Fit `model` first.")
        for step in earlier:
            X = step.transform(X)

        has_new_head = is_classifier(network) and _has_new_classes(network, y)
        with _frozen(network.module_, self.freeze):
            if has_new_head:
                network._replace_classes(y)
            if not any(weight.requires_grad for weight in network.module_.parameters()):
                raise ValueError(f"freeze={self.freeze!r} leaves no weight to train. Freeze fewer.")
            self._set_schedule(network, has_new_head)
            network.partial_fit(X, y, sample_weight=sample_weight)
        self.estimator_ = estimator
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each cut's label or estimate."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each cut's probability of each class, of shape ``(n_cuts, n_classes)``."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return a classifier's accuracy, or a regressor's R²."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted as the columns of `predict_proba` are."""
        return self.estimator_.classes_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, without those of `model`, which cannot be set."""
        return super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, but none inside `model`."""
        if nested := [name for name in params if name.startswith("model__")]:
            raise ValueError(
                f"FineTuned leaves its model unchanged, so {nested} cannot be set. Its own "
                f"parameters are {list(self.get_params())}."
            )
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        without_model = copy(self).set_params(model=None)
        return super(FineTuned, without_model).__sklearn_clone__().set_params(model=self.model)

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(_unwrapped(self.model)))
        tags.transformer_tags = None
        return tags

    def _set_schedule(self, network: Any, has_new_head: bool) -> None:
        """Give the network an empty history, a new optimiser and one cosine cycle."""
        for name in list(vars(network)):
            if name.startswith(FIRST_TRAINING_ONLY):
                del vars(network)[name]
        head_rate = [("head.*", {"lr": NEW_HEAD_RATE * self.lr})]
        vars(network).update(
            lr=self.lr,
            max_epochs=self.max_epochs,
            random_state=self.random_state,
            lr_schedule="cosine",
            cycle_epochs=None,
            callbacks=None,
            train_split=None,
            optimizer__param_groups=head_rate if has_new_head else [],
        )
        network.initialize_history()
        network._rebuild_criterion()
        network._build_optimizer()


def _unwrapped(model: Any) -> Any:
    """Return the fitted model inside a search, a `FineTuned` or a ``FrozenEstimator``."""
    if isinstance(model, FrozenEstimator):
        return _unwrapped(model.estimator)
    if isinstance(model, FineTuned):
        return _unwrapped(getattr(model, "estimator_", model.model))
    return _unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _steps(model: Any) -> list[Any]:
    """Return the steps that a cut passes, through nested pipelines."""
    if not isinstance(model, Pipeline):
        return [model]
    *earlier, last = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [*earlier, *_steps(_unwrapped(last))]


def _has_new_classes(classifier: Any, y: Any) -> bool:
    """Tell whether `y` has a label that is unknown. Warn if it has only some of the known ones."""
    given = set(np.ravel(check_labelled(y)))
    known = set(classifier.classes_.tolist())
    if given < known:
        warnings.warn(
            f"y has no cut of the classes {sorted(known - given)}, which the network will tend to "
            "forget. Add some cuts of each, if need be from the first training.",
            stacklevel=3,
        )
    return not given <= known


@contextmanager
def _frozen(module: torch.nn.Module, freeze: Any) -> Iterator[None]:
    """Keep the chosen weights, and the chosen layers' running statistics, as they are."""
    module = getattr(module, "_orig_mod", module)  # the wrapper of compile=True adds to the names
    tensors = module.state_dict(keep_vars=True)
    chosen = set()
    for pattern in [freeze] if isinstance(freeze, str) else freeze or []:
        found = {
            name
            for name in tensors
            if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")
        }
        if not found:
            layers = list(dict.fromkeys(name.partition(".")[0] for name in tensors))
            raise ValueError(f"freeze has {pattern!r}, which matches no layer. They are {layers}.")
        chosen |= found
    for name in chosen:
        tensors[name].requires_grad_(False)

    norms = [layer for name, layer in module.named_modules() if f"{name}.running_mean" in chosen]
    for norm in norms:
        norm.eval()
        # skorch calls train() on the whole module at every step.
        vars(norm)["train"] = lambda mode=True, norm=norm: norm
    yield
    for norm in norms:
        del vars(norm)["train"]
