"""The small networks that the papers compare their methods with."""

from typing import Any

from ..nn import CNN, RNN, Transformer
from ._network import with_network_parameters
from ._targets import NetworkClassifier


@with_network_parameters
class CNNClassifier(NetworkClassifier):
    """Classify signals or spectra with a 1-D CNN, or images with a 2-D one.

    ``module__*`` reaches :class:`sktoolwear.nn.CNN`.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import CNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 3, 200))
    >>> net = CNNClassifier(max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict(X).shape
    (8,)
    """

    input_layout = "signals or images"

    def __init__(
        self,
        *,
        module: Any = CNN,
        lr: float = 3e-3,
        max_epochs: int = 20,
        batch_size: int = 32,
        lr_schedule: str = "cosine",
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            module,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            lr_schedule=lr_schedule,
            random_state=random_state,
            **kwargs,
        )

    def module_arguments(self) -> dict[str, Any]:
        """Offer the module ``n_dims`` too: 1 for signals, and 2 for images."""
        is_image = len(self.input_shape_) == 3 and self.input_shape_[1] > 1
        return super().module_arguments() | {"n_dims": 2 if is_image else 1}


@with_network_parameters
class RNNClassifier(NetworkClassifier):
    """Classify signals with an LSTM or a GRU over pooled frames.

    ``module__*`` reaches :class:`sktoolwear.nn.RNN`.

    Parameters
    ----------
    cell : {"lstm", "gru"}, default="lstm"
        The recurrent cell.
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import RNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 3, 200))
    >>> net = RNNClassifier(max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict(X).shape
    (8,)
    """

    input_layout = "signals"

    def __init__(
        self,
        cell: str = "lstm",
        *,
        module: Any = RNN,
        lr: float = 1e-2,
        max_epochs: int = 20,
        batch_size: int = 32,
        lr_schedule: str = "cosine",
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        self.cell = cell
        super().__init__(
            module,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            lr_schedule=lr_schedule,
            random_state=random_state,
            **kwargs,
        )

    def module_arguments(self) -> dict[str, Any]:
        """Offer the module `cell` too."""
        return super().module_arguments() | {"cell": self.cell}


@with_network_parameters
class TransformerClassifier(NetworkClassifier):
    """Classify signals with a transformer encoder over pooled frames.

    ``module__*`` reaches :class:`sktoolwear.nn.Transformer`.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import TransformerClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 3, 200))
    >>> net = TransformerClassifier(max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict(X).shape
    (8,)
    """

    input_layout = "signals"

    def __init__(
        self,
        *,
        module: Any = Transformer,
        lr: float = 3e-3,
        max_epochs: int = 20,
        batch_size: int = 32,
        lr_schedule: str = "cosine",
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            module,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            lr_schedule=lr_schedule,
            random_state=random_state,
            **kwargs,
        )
