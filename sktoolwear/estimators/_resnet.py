"""The multi-scale ResNet as a classifier and a regressor."""

from typing import Any

import torch

from ..nn import MultiScaleResNet
from ._network import Network, with_network_parameters
from ._targets import NetworkClassifier, NetworkRegressor


class _MultiScaleResNet(Network):
    input_layout = "images"

    def __init__(
        self,
        *,
        multiscale: bool = True,
        module: Any = MultiScaleResNet,
        optimizer: Any = torch.optim.AdamW,
        lr: float = 2e-4,
        max_epochs: int = 100,
        batch_size: int = 128,
        lr_schedule: str = "cosine",
        cycle_epochs: int | None = 50,
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        self.multiscale = multiscale
        super().__init__(
            module,
            optimizer=optimizer,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            lr_schedule=lr_schedule,
            cycle_epochs=cycle_epochs,
            random_state=random_state,
            **kwargs,
        )

    def module_arguments(self) -> dict[str, Any]:
        """Offer the module `multiscale` too."""
        return super().module_arguments() | {"multiscale": self.multiscale}


@with_network_parameters
class MultiScaleResNetClassifier(_MultiScaleResNet, NetworkClassifier):
    """Classify images, ``(n_cuts, n_channels, height, width)``, with the ResNet.

    The defaults are the paper's. ``module__*`` reaches :class:`sktoolwear.nn.MultiScaleResNet`.

    Parameters
    ----------
    multiscale : bool, default=True
        ``False`` gives the plain ResNet.
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Notes
    -----
    Each residual block splits its channels into four groups, of which each also sees the output of
    the one before. Four convolutions with different fields then run side by side, and the last
    layers read their mean over the image.

    References
    ----------
    "Research on Tool Wear State Recognition Method Based on Multi-Scale Feature Extraction and Deep
    Residual Network Fusion", Measurement Science Review, 2026, doi:10.2478/msr-2026-0003.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import MultiScaleResNetClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 3, 32, 32))
    >>> net = MultiScaleResNetClassifier(module__width=8, max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict_proba(X).shape
    (8, 2)
    """


@with_network_parameters
class MultiScaleResNetRegressor(_MultiScaleResNet, NetworkRegressor):
    """Estimate wear from images, ``(n_cuts, n_channels, height, width)``, with the ResNet.

    The defaults are the paper's. ``module__*`` reaches :class:`sktoolwear.nn.MultiScaleResNet`.

    Parameters
    ----------
    multiscale : bool, default=True
        ``False`` gives the plain ResNet.
    %(network_parameters)s

    Notes
    -----
    This is :class:`MultiScaleResNetClassifier`'s network, with one standardised output.

    References
    ----------
    "Research on Tool Wear State Recognition Method Based on Multi-Scale Feature Extraction and Deep
    Residual Network Fusion", Measurement Science Review, 2026, doi:10.2478/msr-2026-0003.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import MultiScaleResNetRegressor
    >>> X = np.random.default_rng(0).normal(size=(8, 3, 32, 32))
    >>> net = MultiScaleResNetRegressor(module__width=8, max_epochs=2, random_state=0)
    >>> net.fit(X, np.linspace(0, 0.3, 8)).predict(X).shape
    (8,)
    """
