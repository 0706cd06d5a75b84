"""The skorch base: what makes a skorch net behave as a scikit-learn estimator."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from skorch.dataset import Dataset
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
    validate_parameter_constraints,
)
from .._core.devices import resolve_device, to_tensor
from .._core.reading import LAYOUTS, ReadsCuts, read_cuts
from ._batches import (
    CutDataset,
    augmented,
    contents,
    cuts_of,
    flattened,
    has_sampler,
    seeded,
    training_loader,
    without_weightless,
)
from ._modules import as_outputs, has_features, named_arguments, own_defaults
from ._state import KeepsWeightsMixin
from ._training import (
    CosineSchedule,
    EpochBar,
    StopOnDivergence,
    apply_overdue_freezers,
    check_needs_no_split,
    has_stopped_early,
    settle_batch_norm,
)

PREDICTION_BATCH_VALUES = 2**22

# torch has one global generator, so fits in threads must take turns to be repeatable.
_GENERATOR_LOCK = threading.RLock()

PARAMETERS_DOC = """\
lr, max_epochs, batch_size : float, int, int
        As in skorch; the signature shows the defaults. Batches are evened out, so none is tiny.
    lr_schedule : {"constant", "cosine"}
        ``"cosine"`` warms the rate up over a tenth of a cycle and then anneals it to zero.
    cycle_epochs : int or None
        Epochs in one cosine cycle. With ``None``, each call that trains is one whole cycle.
    augment : callable or None
        Maps a training batch's tensor to another, with the same cuts in the same order. It is never
        applied in validation or prediction. Draw its random numbers from torch.
    random_state : int, RandomState or None
        Decides the initial weights, the shuffling, dropout, `augment`'s draws and a random
        ``ValidSplit``. A fit on a CPU is repeatable.
    device : str
        ``"auto"``, the default, takes a CUDA device if there is one.
    verbose : int
        1 shows a progress bar; 2 prints skorch's table of epochs.
    **kwargs
        Any parameter of :class:`skorch.net.NeuralNet`, such as ``module__*``, ``optimizer__*``,
        ``callbacks`` or ``train_split``, but not ``dataset``. No rows are held out by default."""


def with_network_parameters(cls: Any) -> Any:
    """Fill the placeholder in a network's docstring with the parameters that all share."""
    cls.__doc__ = (cls.__doc__ or "").replace("%(network_parameters)s", PARAMETERS_DOC)
    return cls


class Network(
    ReadsCuts,
    KeepsWeightsMixin,
    SkorchInternals,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
):
    """Mix in before a skorch net. The classifier and the regressor say how targets are encoded."""

    input_layout: str | None = None
    initialized_: bool
    input_shape_: Shape
    # Batch norm is measured again after this epoch and each later one.
    _first_settled_epoch = math.inf
    _parameter_constraints = {
        "lr": [POSITIVE],
        "max_epochs": [Interval(Integral, 0, None, closed="left")],
        "batch_size": [COUNT, Options(Integral, {-1})],
        "lr_schedule": [StrOptions({"constant", "cosine"})],
        "cycle_epochs": [COUNT, None],
        "augment": [callable, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        module: Any,
        *,
        lr: float = 1e-2,
        max_epochs: int = 50,
        batch_size: int = 16,
        lr_schedule: str = "cosine",
        cycle_epochs: int | None = None,
        augment: Callable[[torch.Tensor], torch.Tensor] | None = None,
        random_state: Any = None,
        optimizer: Any = torch.optim.Adam,
        train_split: Any = None,
        iterator_train__shuffle: bool = True,
        device: Any = "auto",
        verbose: int = 0,
        **kwargs: Any,
    ) -> None:
        self.random_state = random_state
        self.lr_schedule = lr_schedule
        self.cycle_epochs = cycle_epochs
        self.augment = augment
        super().__init__(
            module,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            optimizer=optimizer,
            train_split=train_split,
            iterator_train__shuffle=iterator_train__shuffle,
            device=device,
            verbose=verbose,
            **kwargs,
        )

    def module_arguments(self) -> dict[str, Any]:
        """Return the arguments of which a module class is given those that it names.

        ``fit`` calls this once it has seen the data. Extend it in a subclass to offer more.

        Returns
        -------
        dict
            ``n_channels``, ``n_outputs`` and ``input_shape``, the shape of one cut.
        """
        return {
            "n_channels": self.n_channels_in_,
            "n_outputs": self._n_outputs,
            "input_shape": self.input_shape_,
        }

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
        """Return the output of the module's ``features``, as one row a cut.

        A network whose module has no ``features`` lacks this method.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts.

        Returns
        -------
        ndarray of shape (n_cuts, n_features)
            The features; a DataFrame with the same index for a frame or a Series.
        """
        cuts = self._read_fitted(X)
        maps = torch.cat(list(self._evaluate(cuts, self.module_.features)))
        features = maps.reshape(len(cuts), -1).numpy()
        return cuts.as_table(features, self.get_feature_names_out)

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
        validate_parameter_constraints(self._parameter_constraints, params, type(self).__name__)
        if self.dataset is not Dataset or self.get_params_for("dataset"):
            raise ValueError(
                f"{type(self).__name__} reads the cuts itself, so it takes no dataset= or "
                "dataset__*. To change every cut, put a CutFunction before it. To change the "
                "training batches alone, use augment=."
            )
        self.initialized_ = not restart
        cuts = read_cuts(X, LAYOUTS[self.input_layout or "arrays"], self, reset=restart)
        seed = int(check_random_state(self.random_state).randint(2**31))
        if restart:
            self.input_shape_ = cuts.shapes[0]
            self.seed_ = seed
            self.head_shape_ = None
            self._learn_targets(y, classes)
        targets = self._encode_targets(y)
        if weights is not None:
            weights = check_sample_weight(weights, targets, dtype=float, ensure_non_negative=True)
            if not weights.any():  # scikit-learn 1.8 may let this through
                raise ValueError("sample_weight is zero for every cut. Give some a positive one.")
        dataset = CutDataset(cuts, targets, weights)
        self._learn_loss(targets, weights, restart)

        n_done = 0 if restart else len(self.history)
        if method == "partial_fit" and not restart:
            # It may see one class only, so its batches say too little to batch norm.
            self._first_settled_epoch = math.inf
        elif self._is_watched:
            self._first_settled_epoch = n_done + 1
        else:
            self._first_settled_epoch = n_done + (fit_params.get("epochs") or self.max_epochs)

        try:
            with self._seeded(seed + n_done):
                if restart:
                    self.initialize()
                elif not hasattr(self, "callbacks_"):
                    self._build_callbacks()
                self._run_epochs(dataset, method, fit_params)
        except BaseException:
            self.initialized_ = not restart
            raise
        return self

    @property
    def _is_watched(self) -> bool:
        """Whether a validation score or a user's callback looks at the network between epochs."""
        replaced = any(name.startswith("callbacks__") for name in vars(self))
        return bool(self.train_split or self.callbacks or replaced)

    def _run_epochs(self, dataset: CutDataset, method: str, fit_params: dict) -> None:
        """Do as skorch's ``partial_fit`` does, but let Ctrl-C through."""
        if not self.train_split:
            check_needs_no_split(self.callbacks_)
        apply_overdue_freezers(self)
        self.notify("on_train_begin", X=dataset, y=dataset.y)
        try:
            self._fit_loop_for(method, dataset, dataset.y, fit_params)
        except KeyboardInterrupt:
            if not has_stopped_early(self.callbacks_):
                raise
        self.notify("on_train_end", X=dataset, y=dataset.y)

    def _read_dataset(self, dataset: Any) -> CutDataset:
        """Convert a user's data set as ``fit`` converts ``X`` and ``y``."""
        if isinstance(dataset, torch.utils.data.Subset):
            return self._read_dataset(dataset.dataset).take(list(dataset.indices))
        X, y = contents(dataset)
        return CutDataset(self._read_fitted(X), self._encode_targets(y))

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        on_gpu = resolve_device(self.device).type == "cuda"
        set_seed = torch.manual_seed if on_gpu else torch.default_generator.manual_seed
        with _GENERATOR_LOCK, torch.random.fork_rng(devices=None if on_gpu else []):
            set_seed(seed)
            yield

    def _read_fitted(self, X: Any) -> CutCollection:
        if not self.initialized_:
            check_is_fitted(self)
        return read_cuts(X, LAYOUTS[self.input_layout or "arrays"], self, reset=False)

    def _evaluate(
        self, cuts: CutCollection, function: Callable[..., torch.Tensor], training: bool = False
    ) -> Iterator[torch.Tensor]:
        if self.module_.training != training:
            self.module_.train(training)
        for batch in cuts.batches(PREDICTION_BATCH_VALUES):
            with torch.inference_mode(not training):
                output = function(to_tensor(batch, self._device)).cpu()
            yield output

    @property
    def _device(self) -> torch.device:
        return next(self.module_.parameters()).device

    @cached_property
    def _n_features_out(self) -> int:
        blank_cut = torch.zeros(1, *self.input_shape_, device=self._device)
        with torch.inference_mode():
            return self.module_.eval().features(blank_cut).numel()

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.input_layout != "table"
        # Pooling forgets where in a row a value stood, which is all that a plain table tells.
        target_tags = tags.classifier_tags or tags.regressor_tags
        target_tags.poor_score = self.input_layout not in (None, "table", "sequences")
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __repr__(self: Any) -> str:
        defaults = named_arguments(type(self))
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if name not in defaults or repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    # The rest overrides skorch's hooks.

    def initialize(self) -> Self:
        """Build the module for the training data, and all else as skorch does."""
        if not hasattr(self, "input_shape_"):
            raise NotFittedError(
                f"{type(self).__name__} sizes its module from the data, so call fit first. To "
                "restore a fitted network, use sktoolwear.io.load_model or pickle."
            )
        given = self.get_params_for("module")
        # As in skorch, an instance with module__* parameters stands for its class.
        is_rebuilt = given and isinstance(self.module, torch.nn.Module)
        named = named_arguments(type(self.module) if is_rebuilt else self.module)
        offered = {name: value for name, value in self.module_arguments().items() if name in named}
        self.module_params_ = own_defaults(self.module) | offered | given
        self.__dict__.pop("_n_features_out", None)
        with self._resolved_device():
            return super().initialize()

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
        """Return a component's arguments. Adam's include ``fused``."""
        params = super().get_params_for(prefix)
        is_adam = prefix == "optimizer" and self.optimizer in (torch.optim.Adam, torch.optim.AdamW)
        if is_adam and "foreach" not in params:
            # One kernel for all weights: these networks have many small ones.
            return {"fused": True} | params
        return params

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> tuple:
        """Split as skorch does, under `random_state`."""
        train = self.get_dataset(X, y)
        valid = None
        if (predefined := predefined_dataset(self.train_split)) is not None:
            valid = self._read_dataset(predefined)
        elif self.train_split:
            split = seeded(self.train_split, check_random_state(self.random_state).randint(2**31))
            train, valid = map(flattened, split(train, y, **fit_params))
        # A sampler's indices count every row.
        if not has_sampler(self.get_params_for("iterator_train")):
            train = without_weightless(train)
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
        if training and len(self.history) >= self._first_settled_epoch:
            settle_batch_norm(self.module_, iterator, self._device)

    def train_step(self, batch: Any, **fit_params: Any) -> Any:
        """Take one step, on the batch as `augment` changes it."""
        if self.augment is not None:
            x, targets = batch
            batch = augmented(x, self.augment, self._device), targets
        return super().train_step(batch, **fit_params)

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> Iterator[Any]:
        """Yield the module's output, batch by batch."""
        if is_dataset(X):
            return super().forward_iter(X, training, device)
        cuts = self._read_fitted(X)
        return (output.to(device) for output in self._evaluate(cuts, self.infer, training))

    def infer(self, x: Any, groups: Any = None, **fit_params: Any) -> torch.Tensor:
        """Run the module on one batch. ``groups`` is meant for ``train_split`` alone."""
        batch = cuts_of(x).to(self._device)
        output = self.module_(batch, **fit_params)
        return as_outputs(output, (len(batch), self._n_outputs), self._meaning_of_outputs)

    def check_data(self, X: Any, y: Any = None) -> None:
        """Do nothing: the data was checked when it was read."""


# TransformerMixin wraps both methods when the class is made, which would undo a decorator.
Network.transform = available_if(has_features)(Network.transform)  # type: ignore[method-assign]
Network.fit_transform = available_if(has_features)(Network.fit_transform)
