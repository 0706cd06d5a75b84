"""The skorch base for classes and for millimetres: how targets go in and come out."""

from typing import Any

import numpy as np
import torch
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from skorch import NeuralNetClassifier, NeuralNetRegressor
from skorch.utils import is_dataset

from .._core.checks import check_labelled
from ._network import Network
from ._training import weighted_loss


class NetworkClassifier(Network, NeuralNetClassifier):
    """A network that takes any labels, and weights classes on request."""

    labels_: np.ndarray
    class_weight_: np.ndarray | None

    def __init__(self, module: Any, *, class_weight: Any = None, **kwargs: Any) -> None:
        self.class_weight = class_weight
        kwargs.setdefault("criterion", torch.nn.CrossEntropyLoss)
        super().__init__(module, **kwargs)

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

    def _learn_loss(self, y: np.ndarray, weights: np.ndarray | None, restart: bool) -> None:
        class_weight = self._class_weights(y, weights)
        before: Any = class_weight if restart else self.class_weight_
        self.class_weight_ = class_weight
        if not np.array_equal(class_weight, before):
            self._build_criterion()

    def _class_weights(self, y: np.ndarray, weights: np.ndarray | None) -> Any:
        if self.class_weight is None:
            return None
        if weights is not None:
            y, weights = y[weights > 0], weights[weights > 0]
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


class NetworkRegressor(Network, NeuralNetRegressor):
    """A network that learns one standardised target, and answers in the target's unit."""

    target_mean_: float
    target_scale_: float
    _n_outputs = 1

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
