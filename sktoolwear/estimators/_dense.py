"""The dense network as a classifier and a regressor."""

from typing import Any

from ..nn import Dense
from ._network import Network, with_network_parameters
from ._targets import NetworkClassifier, NetworkRegressor


class _Dense(Network):
    input_layout = "table"

    def __init__(
        self,
        *,
        module: Any = Dense,
        lr: float = 1e-2,
        max_epochs: int = 50,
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


@with_network_parameters
class DenseClassifier(_Dense, NetworkClassifier):
    """Classify a table of features with one hidden layer of 64 units.

    ``module__*`` reaches :class:`sktoolwear.nn.Dense`.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import DenseClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 20))
    >>> net = DenseClassifier(max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict(X).shape
    (8,)
    """


@with_network_parameters
class DenseRegressor(_Dense, NetworkRegressor):
    """Estimate wear from a table of features with one hidden layer of 64 units.

    ``module__*`` reaches :class:`sktoolwear.nn.Dense`.

    Parameters
    ----------
    %(network_parameters)s

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import DenseRegressor
    >>> X = np.random.default_rng(0).normal(size=(8, 20))
    >>> net = DenseRegressor(max_epochs=2, random_state=0)
    >>> net.fit(X, np.linspace(0, 0.3, 8)).predict(X).shape
    (8,)
    """
