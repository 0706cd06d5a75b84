"""The bidirectional LSTM as a classifier and a regressor."""

from typing import Any

from ..nn import BiLSTM
from ._network import Network, with_network_parameters
from ._targets import NetworkClassifier, NetworkRegressor


class _BiLSTM(Network):
    input_layout = "sequences"

    def __init__(
        self,
        *,
        module: Any = BiLSTM,
        lr: float = 1e-3,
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


@with_network_parameters
class BiLSTMClassifier(_BiLSTM, NetworkClassifier):
    """Classify sequences, ``(n_cuts, n_features, n_steps)``, with a bidirectional LSTM.

    A table is one step. `transform` gives 256 values, 128 for each direction. ``module__*``
    reaches :class:`sktoolwear.nn.BiLSTM`.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Notes
    -----
    Each feature is centred and divided by ``sqrt(1 + variance)``. The last layer reads the final
    states of the two directions.

    References
    ----------
    M. Umar et al., "Milling Machine Fault Diagnosis Using Acoustic Emission and Hybrid Deep
    Learning with Feature Optimization", Applied Sciences 14(22), 10404, 2024,
    doi:10.3390/app142210404.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import BiLSTMClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 16, 7))
    >>> net = BiLSTMClassifier(max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict_proba(X).shape
    (8, 2)
    """


@with_network_parameters
class BiLSTMRegressor(_BiLSTM, NetworkRegressor):
    """Estimate wear from sequences, ``(n_cuts, n_features, n_steps)``, with a bidirectional LSTM.

    A table is one step. `transform` gives 256 values, 128 for each direction. ``module__*``
    reaches :class:`sktoolwear.nn.BiLSTM`.

    Parameters
    ----------
    %(network_parameters)s

    Notes
    -----
    This is :class:`BiLSTMClassifier`'s network, with one standardised output.

    References
    ----------
    M. Umar et al., "Milling Machine Fault Diagnosis Using Acoustic Emission and Hybrid Deep
    Learning with Feature Optimization", Applied Sciences 14(22), 10404, 2024,
    doi:10.3390/app142210404.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import BiLSTMRegressor
    >>> X = np.random.default_rng(0).normal(size=(8, 16, 7))
    >>> net = BiLSTMRegressor(max_epochs=2, random_state=0)
    >>> net.fit(X, np.linspace(0, 0.3, 8)).predict(X).shape
    (8,)
    """
