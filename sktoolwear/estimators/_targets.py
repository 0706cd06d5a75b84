"""The skorch base for classes and for millimetres: how targets go in and come out."""

from typing import Any

import numpy as np
import torch
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from skorch import NeuralNetClassifier, NeuralNetRegressor
from skorch.utils import is_dataset

from .._checks import check_labelled
from ._network import Network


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
        return self.forward(X).softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return each cut's most probable label."""
        indices = self.forward(X).numpy().argmax(axis=1)
        # skorch's scoring callbacks pass a data set, and compare with its encoded targets.
        return indices if is_dataset(X) else self.classes_[indices]

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        """Return the criterion's value for logits."""
        return self.criterion_(y_pred.log_softmax(dim=1), y_true.to(y_pred.device))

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
        self.class_weight_ = None
        if self.class_weight is not None:
            present = np.unique(y)
            self.class_weight_ = np.ones(len(self.labels_))
            self.class_weight_[self._encode_targets(present)] = compute_class_weight(
                self.class_weight, classes=present, y=y
            )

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
        return self.forward(X).numpy()[:, 0] * self.target_scale_ + self.target_mean_

    @property
    def predict_proba(self) -> Any:
        """Absent: skorch gives every net this method, but a regressor has no classes."""
        raise AttributeError(f"{type(self).__name__} has no predict_proba.")

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        """Return the criterion's value on the standardised target."""
        standard = (y_true - self.target_mean_) / self.target_scale_
        return self.criterion_(y_pred[:, 0], standard.to(y_pred))

    def _learn_targets(self, y: Any, classes: Any) -> None:
        y = self._encode_targets(column_or_1d(check_labelled(y), warn=True))
        self.target_mean_, self.target_scale_ = float(y.mean()), float(y.std()) or 1.0

    def _encode_targets(self, y: Any) -> np.ndarray:
        y = column_or_1d(check_labelled(y))
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")
