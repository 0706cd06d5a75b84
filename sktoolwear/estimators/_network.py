"""The skorch base: what makes a skorch net behave as a scikit-learn estimator."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral
from typing import Any, Self

import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from skorch.callbacks import EarlyStopping
from skorch.utils import is_dataset

from .._core.checks import COUNT, POSITIVE
from .._core.collection import CutCollection, Shape
from .._core.compat import (
    Interval,
    Options,
    SkorchInternals,
    StrOptions,
    check_sample_weight,
    predefined_dataset,
    raised_by,
)
from .._core.compat import validate_parameter_constraints as validate_constraints
from .._core.devices import resolve_device, to_tensor
from .._core.reading import SEQUENCES, TABLE, Layout, ReadsCuts, read_cuts
from ._batches import (
    RowDataset,
    contents,
    cuts_of,
    flattened,
    has_sampler,
    seeded,
    training_loader,
    without_weightless,
)
from ._set_params import KeepsWeightsMixin
from ._state import ArrayStateMixin
from ._training import (
    CosineSchedule,
    EpochBar,
    StopOnDivergence,
    check_needs_no_split,
    settle_batch_norm,
)

PREDICTION_BATCH_VALUES = 2**22
SETTLING_BATCHES = 8

# torch has one global generator, so fits in threads must take turns to be repeatable.
_GENERATOR_LOCK = threading.RLock()

PARAMETERS_DOC = """\
lr, max_epochs, batch_size : float, int, int
        As in skorch; the signature shows the defaults. Batches are evened out, so none is tiny.
    lr_schedule : {"constant", "cosine"}
        ``"cosine"`` warms the rate up over a tenth of a cycle and then anneals it to zero.
    cycle_epochs : int or None
        Epochs in one cosine cycle; ``None`` is `max_epochs`.
    random_state : int, RandomState or None
        Decides the initial weights, the shuffling, dropout and a random ``ValidSplit``. A fit on a
        CPU is repeatable.
    device : str
        ``"auto"``, the default, takes a CUDA device if there is one.
    verbose : int
        1 shows a progress bar; 2 prints skorch's table of epochs.
    **kwargs
        Any parameter of :class:`skorch.net.NeuralNet`, such as ``module__*``, ``optimizer__*``,
        ``callbacks`` or ``train_split``. No rows are held out by default."""


def with_network_parameters(cls: Any) -> Any:
    """Fill the placeholder in a network's docstring with the parameters that all share."""
    cls.__doc__ = (cls.__doc__ or "").replace("%(network_parameters)s", PARAMETERS_DOC)
    return cls


class Network(
    ReadsCuts,
    KeepsWeightsMixin,
    ArrayStateMixin,
    SkorchInternals,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
):
    """Mix in before a skorch net. Subclasses set `_layout` and say how targets are encoded."""

    _layout: Layout
    initialized_: bool
    input_shape_: Shape
    # Parameters of the estimator that are handed on to its module.
    _module_params: tuple[str, ...] = ()
    _parameter_constraints = {
        "lr": [POSITIVE],
        "max_epochs": [Interval(Integral, 0, None, closed="left")],
        "batch_size": [COUNT, Options(Integral, {-1})],
        "lr_schedule": [StrOptions({"constant", "cosine"})],
        "cycle_epochs": [COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        module: Any,
        *,
        lr_schedule: str = "constant",
        cycle_epochs: int | None = None,
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        self.random_state = random_state
        self.lr_schedule = lr_schedule
        self.cycle_epochs = cycle_epochs
        defaults = {
            "optimizer": torch.optim.Adam,
            "train_split": None,
            "iterator_train__shuffle": True,
            "device": "auto",
            "verbose": 0,
        }
        super().__init__(module, **defaults | kwargs)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Train from new weights or, with ``warm_start=True``, from the present ones.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts, all of one shape.
        y : array-like of shape (n_cuts,)
            The targets.
        sample_weight : array-like of shape (n_cuts,), default=None
            Each cut's weight in the loss. Only their ratios count, and zero leaves a cut out.
        **fit_params
            Passed to ``train_split``, such as ``groups``.

        Returns
        -------
        self
            The fitted network.
        """
        restart = not (self.warm_start and self.initialized_)
        return self._train(X, y, sample_weight, None, restart, "fit", fit_params)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, **fit_params: Any
    ) -> Self:
        """Train for `max_epochs` more. The first call may list all `classes` that will occur."""
        restart = not self.initialized_
        return self._train(X, y, sample_weight, classes, restart, "partial_fit", fit_params)

    def transform(self, X: Any) -> Any:
        """Return the features that the last layer sees.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts.

        Returns
        -------
        ndarray of shape (n_cuts, n_features)
            The features; a DataFrame with the same index for a frame or a Series.
        """
        rows = self._read_fitted(X)
        features = torch.cat(list(self._evaluate(rows, self.module_.features))).numpy()
        return rows.as_table(features, self.get_feature_names_out)

    def _train(
        self,
        X: Any,
        y: Any,
        weights: Any,
        classes: Any,
        restart: bool,
        method: str,
        fit_params: dict,
    ) -> Self:
        params = self.get_params(deep=False)
        validate_constraints(self._parameter_constraints, params, type(self).__name__)
        self.initialized_ = not restart
        rows = read_cuts(X, self._layout, self, reset=restart)
        if restart:
            self.input_shape_ = rows.shapes[0]
            self._learn_targets(y, classes)
        targets = self._encode_targets(y)
        if weights is not None:
            weights = check_sample_weight(weights, targets, dtype=float, ensure_non_negative=True)
            if not weights.any():  # scikit-learn 1.8 may let this through
                raise ValueError("sample_weight is zero for every cut. Give some a positive one.")
        dataset = RowDataset(rows, targets, weights)
        self._learn_loss(targets, weights, restart)
        # A later partial_fit may see one class only: its batches say too little to batch norm.
        settles = restart or method == "fit"
        self._settles_each_epoch = settles and self.max_epochs > 0 and self._is_watched
        try:
            with self._seeded(0 if restart else len(self.history)):
                if restart:
                    self.initialize()
                elif not hasattr(self, "callbacks_"):
                    self._build_callbacks()
                if not self.train_split:
                    check_needs_no_split(self.callbacks_)
                self.notify("on_train_begin", X=dataset, y=targets)
                # Unlike skorch's partial_fit, the loop itself lets Ctrl-C through.
                self._run_epochs(dataset, method, fit_params)
                if settles and not self._settles_each_epoch:
                    self._settle(self.get_iterator(self._training_rows, training=True))
                self.notify("on_train_end", X=dataset, y=targets)
        except BaseException:
            self.initialized_ = not restart
            raise
        finally:
            self.__dict__.pop("_training_rows", None)
            del self._settles_each_epoch
        return self

    @property
    def _is_watched(self) -> bool:
        """Whether a validation score or a user's callback looks at the network between epochs."""
        replaced = any(name.startswith("callbacks__") for name in vars(self))
        return bool(self.train_split or self.callbacks or replaced)

    def _run_epochs(self, dataset: RowDataset, method: str, fit_params: dict) -> None:
        try:
            self._fit_loop_for(method, dataset, dataset.y, fit_params)
        except KeyboardInterrupt as interrupt:
            # skorch's EarlyStopping raises KeyboardInterrupt too, from its own on_epoch_end.
            if not raised_by(interrupt, EarlyStopping):
                raise

    def _settle(self, loader: Iterable[Any]) -> None:
        # The shuffling draws from a copy of the generator, so watching a fit does not change it.
        with torch.random.fork_rng(devices=[]):
            batches = islice(loader, SETTLING_BATCHES)
            settle_batch_norm(self.module_, (cuts_of(x).to(self._device) for x, _ in batches))

    def _read_dataset(self, dataset: Any) -> RowDataset:
        """Convert a user's data set as ``fit`` converts ``X`` and ``y``."""
        if isinstance(dataset, torch.utils.data.Subset):
            return self._read_dataset(dataset.dataset).take(list(dataset.indices))
        X, y = contents(dataset)
        return RowDataset(self._read_fitted(X), self._encode_targets(y))

    @contextmanager
    def _seeded(self, offset: int) -> Iterator[None]:
        seed = check_random_state(self.random_state).randint(2**31) + offset
        on_gpu = resolve_device(self.device).type == "cuda"
        with _GENERATOR_LOCK, torch.random.fork_rng(devices=None if on_gpu else []):
            (torch.manual_seed if on_gpu else torch.default_generator.manual_seed)(int(seed))
            yield

    def _read_fitted(self, X: Any) -> CutCollection:
        if not self.initialized_:
            check_is_fitted(self)
        return read_cuts(X, self._layout, self, reset=False)

    def _evaluate(
        self, rows: CutCollection, function: Any, training: bool = False
    ) -> Iterator[Any]:
        if self.module_.training != training:
            self.module_.train(training)
        for batch in rows.batches(PREDICTION_BATCH_VALUES):
            with torch.inference_mode(not training):
                output = function(to_tensor(batch, self._device)).cpu()
            yield output

    def _module_sizes(self) -> dict[str, Any]:
        return {"n_channels": self.n_channels_in_, "n_outputs": self._n_outputs}

    @property
    def _device(self) -> torch.device:
        return next(self.module_.parameters()).device

    @property
    def _n_features_out(self) -> int:
        return self.module_.head.in_features

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = len(self._layout.axes) > 1
        # Pooling forgets where in a row a value stood, which is all that a plain table tells.
        target_tags = tags.classifier_tags or tags.regressor_tags
        target_tags.poor_score = self._layout not in (SEQUENCES, TABLE)
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __repr__(self: Any) -> str:
        defaults = type(self)().get_params(deep=False)
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if name not in defaults or repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    # The rest overrides skorch's hooks.

    def get_default_callbacks(self) -> list:
        """Return skorch's default callbacks, with the schedule, the guard and the bar."""
        callbacks = dict(super().get_default_callbacks())
        if self.verbose < 2:
            callbacks["print_log"] = None
        return [
            *callbacks.items(),
            ("cosine_schedule", CosineSchedule()),
            ("stop_on_divergence", StopOnDivergence()),
            ("epoch_bar", EpochBar()),
        ]

    def get_params_for(self, prefix: str) -> dict[str, Any]:
        """Return a component's arguments. The module's include the sizes of the training data."""
        params = super().get_params_for(prefix)
        if prefix == "optimizer" and self.optimizer in (torch.optim.Adam, torch.optim.AdamW):
            # One kernel for all weights: these networks have many small ones.
            return params if "foreach" in params else {"fused": True} | params
        if prefix != "module" or isinstance(self.module, torch.nn.Module):
            return params
        if not hasattr(self, "input_shape_"):
            raise NotFittedError(
                f"{type(self).__name__} sizes its module from the data, so call fit first. To "
                "restore a fitted network, use sktoolwear.io.load_model or pickle."
            )
        own = {name: getattr(self, name) for name in self._module_params}
        return self._module_sizes() | own | params

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> tuple:
        """Split as skorch does, under `random_state`, and note which rows train."""
        train, valid = self.get_dataset(X, y), None
        if (predefined := predefined_dataset(self.train_split)) is not None:
            valid = self._read_dataset(predefined)
        elif self.train_split:
            split = seeded(self.train_split, check_random_state(self.random_state).randint(2**31))
            train, valid = map(flattened, split(train, y, **fit_params))
        # A sampler's indices count every row.
        if not has_sampler(self.get_params_for("iterator_train")):
            train = without_weightless(train)
        self._training_rows = train
        return train, without_weightless(valid)

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        """Return a loader, which in training has no tiny batch."""
        if not training:
            return super().get_iterator(dataset, training)
        params = self.get_params_for("iterator_train")
        return training_loader(self.iterator_train, dataset, self.batch_size, params)

    def run_single_epoch(self, iterator: Any, training: bool, *args: Any, **kwargs: Any) -> None:
        """Run one pass, and settle batch norm before validation or a callback sees the network."""
        super().run_single_epoch(iterator, training, *args, **kwargs)
        if training and getattr(self, "_settles_each_epoch", False):
            self._settle(iterator)

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> Iterator[Any]:
        """Yield the module's output, batch by batch."""
        if is_dataset(X):
            return super().forward_iter(X, training, device)
        rows = self._read_fitted(X)
        return (output.to(device) for output in self._evaluate(rows, self.module_, training))

    def infer(self, x: Any, groups: Any = None, **fit_params: Any) -> torch.Tensor:
        """Run the module on one batch. ``groups`` is meant for ``train_split`` alone."""
        return self.module_(cuts_of(x).to(self._device), **fit_params)

    def check_data(self, X: Any, y: Any = None) -> None:
        """Do nothing: the data was checked when it was read."""
