"""Any torch module as a classifier or a regressor: how targets go in and come out."""

from typing import Any

import numpy as np
import torch
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from skorch import NeuralNetClassifier, NeuralNetRegressor
from skorch.utils import is_dataset

from .._core.checks import check_labelled
from ._modules import clear_head, output_layer
from ._network import Network, with_network_parameters
from ._training import weighted_loss


@with_network_parameters
class NetworkClassifier(Network, NeuralNetClassifier):
    """Train any torch module to classify cuts.

    It takes any container of cuts and any labels, and trains with Adam on the cross-entropy. The
    other network classifiers are its subclasses.

    Parameters
    ----------
    module : torch.nn.Module, as a class or an instance, or a function that makes one
        Maps a float32 batch, ``(batch, *input_shape)``, to ``(batch, n_outputs)``, one logit a
        class. Leave out the softmax.
        Cuts come as the step before gives them: a table's rows, signals, windows or images.
        A class or function is given ``n_channels``, ``n_outputs`` and ``input_shape`` if it names
        them, and the ``module__*`` parameters. An instance is copied at each fit, so it stays as it
        is and its weights are the start.
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Attributes
    ----------
    input_layout : str or None
        Set it in a subclass's body to refuse other input, and to give cuts of lower rank the
        missing axes: ``"table"``, ``"sequences"``, ``"signals"``, ``"windows"``, ``"images"`` or
        ``"signals or images"``. ``None``, the default, takes all cuts as they are.
    n_channels_in_ : int
        The length of a cut's first axis or, after :class:`Windower`, of its second.
    input_shape_ : tuple of int
        The shape of one training cut.
    module_ : torch.nn.Module
        The trained module.
    history_ : skorch.history.History
        The loss, and any scores, of each epoch.

    See Also
    --------
    NetworkRegressor : The same for an amount of wear.

    Notes
    -----
    If the module has ``features``, a method or a layer that takes the batch, ``transform`` gives
    its output as one row a cut. The input is not scaled, so put :class:`ChannelScaler` or
    ``StandardScaler`` before the network. The defaults suit a small module and a few hundred cuts;
    a large or pretrained one needs a lower `lr`. A subclass may offer its module more arguments in
    :meth:`module_arguments`.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> from sktoolwear import NetworkClassifier
    >>> class Small(nn.Module):
    ...     def __init__(self, n_channels, n_outputs, width=16):
    ...         super().__init__()
    ...         self.conv = nn.Conv1d(n_channels, width, 9)
    ...         self.head = nn.Linear(width, n_outputs)
    ...
    ...     def forward(self, x):
    ...         return self.head(self.conv(x).relu().mean(dim=2))
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 200))
    >>> X[10:] *= 3
    >>> net = NetworkClassifier(Small, module__width=32, random_state=0)
    >>> net.fit(X, ["sharp"] * 10 + ["worn"] * 10).predict(X[[0, -1]]).tolist()
    ['sharp', 'worn']
    """

    labels_: np.ndarray
    class_weight_: np.ndarray | None
    _meaning_of_outputs = "one logit for each class in y, or in classes= if that lists more"

    def __init__(
        self,
        module: Any,
        *,
        class_weight: Any = None,
        criterion: Any = torch.nn.CrossEntropyLoss,
        lr: float = 1e-2,
        max_epochs: int = 50,
        batch_size: int = 16,
        lr_schedule: str = "cosine",
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        self.class_weight = class_weight
        super().__init__(
            module,
            criterion=criterion,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            lr_schedule=lr_schedule,
            random_state=random_state,
            **kwargs,
        )

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted as the columns of `predict_proba` are."""
        return self.labels_

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each cut's probability of each class, of shape ``(n_cuts, n_classes)``."""
        return self.forward(X).detach().softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return each cut's most probable label."""
        indices = self.forward(X).detach().numpy().argmax(axis=1)
        # skorch's scoring callbacks pass a data set, and compare with its encoded targets.
        return indices if is_dataset(X) else self.classes_[indices]

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        """Return the criterion's value for logits."""
        return weighted_loss(
            self.criterion_, y_pred.log_softmax(dim=1), y_true.to(y_pred.device), X
        )

    def get_params_for(self, prefix: str) -> dict[str, Any]:
        """Return a component's arguments. The criterion's include the class weights."""
        params = super().get_params_for(prefix)
        if prefix == "criterion" and self.class_weight_ is not None:
            return {"weight": torch.tensor(self.class_weight_, dtype=torch.float32)} | params
        return params

    @property
    def _n_outputs(self) -> int:
        return len(self.labels_)

    def _learn_targets(self, y: Any, classes: Any) -> None:
        y = column_or_1d(check_labelled(y), warn=True)
        check_classification_targets(y)
        classes = self.classes if classes is None else classes
        self.labels_ = np.unique(y if classes is None else classes)

    def _replace_classes(self, y: Any) -> None:
        """Take the classes of `y`, with a blank head and without the old classes' weights."""
        self.classes = self.class_weight_ = None
        self.__dict__.pop("criterion__weight", None)
        if isinstance(self.class_weight, dict):
            self.class_weight = None
        self._learn_targets(y, None)
        self.head_shape_ = (self._n_outputs, output_layer(self.module_).weight.shape[1])
        clear_head(self.module_, self.head_shape_)

    def _learn_loss(self, y: np.ndarray, weights: np.ndarray | None, restart: bool) -> None:
        class_weight = self._class_weights(y, weights)
        is_stale = not restart and not np.array_equal(class_weight, self.class_weight_)  # type: ignore[arg-type]
        self.class_weight_ = class_weight
        if is_stale:
            self._rebuild_criterion()

    def _class_weights(self, y: np.ndarray, weights: np.ndarray | None) -> Any:
        if self.class_weight is None:
            return None
        if weights is not None:
            y = y[weights > 0]
            weights = weights[weights > 0]
        # A class without rows has no share to balance.
        known = np.unique(y) if self.class_weight == "balanced" else np.arange(self._n_outputs)
        class_weight = np.ones(self._n_outputs)
        class_weight[known] = compute_class_weight(
            self.class_weight, classes=self.labels_[known], y=self.labels_[y], sample_weight=weights
        )
        return class_weight

    def _encode_targets(self, y: Any) -> np.ndarray:
        y = column_or_1d(check_labelled(y))
        if len(unknown := np.setdiff1d(y, self.labels_)):
            raise ValueError(
                f"y has the labels {unknown.tolist()}, but the network's classes are "
                f"{self.labels_.tolist()}. List all of them in the first partial_fit(classes=...)."
            )
        return np.searchsorted(self.labels_, y)


@with_network_parameters
class NetworkRegressor(Network, NeuralNetRegressor):
    """Train any torch module to estimate one number a cut, such as its wear.

    The module learns the standardised target, with Adam on the squared error, and ``predict``
    answers in the target's unit. The other network regressors are its subclasses.

    Parameters
    ----------
    module : torch.nn.Module, as a class or an instance, or a function that makes one
        Maps a float32 batch, ``(batch, *input_shape)``, to ``(batch,)`` or ``(batch, 1)``.
        Cuts come as the step before gives them: a table's rows, signals, windows or images.
        A class or function is given ``n_channels``, ``n_outputs`` and ``input_shape`` if it names
        them, and the ``module__*`` parameters. An instance is copied at each fit, so it stays as it
        is and its weights are the start.
    %(network_parameters)s

    Attributes
    ----------
    input_layout : str or None
        As in :class:`NetworkClassifier`.
    target_mean_, target_scale_ : float
        The estimate is ``output * target_scale_ + target_mean_``.
    n_channels_in_ : int
        The length of a cut's first axis or, after :class:`Windower`, of its second.
    input_shape_ : tuple of int
        The shape of one training cut.
    module_ : torch.nn.Module
        The trained module.
    history_ : skorch.history.History
        The loss, and any scores, of each epoch.

    See Also
    --------
    NetworkClassifier : The same for classes. Its notes hold here too.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> from sktoolwear import NetworkRegressor
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> wear = 0.2 + 0.05 * X[:, 0]
    >>> layers = nn.Sequential(nn.LazyLinear(32), nn.ReLU(), nn.Linear(32, 1))
    >>> NetworkRegressor(layers, random_state=0).fit(X, wear).score(X, wear) > 0.9
    True
    """

    target_mean_: float
    target_scale_: float
    _n_outputs = 1
    _meaning_of_outputs = "one estimate a cut"

    def predict(self, X: Any) -> np.ndarray:
        """Return each cut's estimate, of shape ``(n_cuts,)``."""
        return self.forward(X).detach().numpy()[:, 0] * self.target_scale_ + self.target_mean_

    @property
    def predict_proba(self) -> Any:
        """Absent: skorch gives every net this method, but a regressor has no classes."""
        raise AttributeError(f"{type(self).__name__} has no predict_proba.")

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        """Return the criterion's value on the standardised target."""
        standard = (y_true - self.target_mean_) / self.target_scale_
        return weighted_loss(self.criterion_, y_pred[:, 0], standard.to(y_pred), X)

    def _learn_targets(self, y: Any, classes: Any) -> None:
        column_or_1d(check_labelled(y), warn=True)

    def _learn_loss(self, y: np.ndarray, weights: np.ndarray | None, restart: bool) -> None:
        if restart:
            self.target_mean_ = float(np.average(y, weights=weights))
            variance = np.average((y - self.target_mean_) ** 2, weights=weights)
            self.target_scale_ = float(np.sqrt(variance)) or 1.0

    def _encode_targets(self, y: Any) -> np.ndarray:
        y = column_or_1d(check_labelled(y))
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")
