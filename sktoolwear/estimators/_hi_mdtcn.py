"""Hi-MDTCN as a classifier and a regressor."""

from typing import Any

from .._core.checks import check_channels
from ..nn import HiMDTCN
from ._network import Network, with_network_parameters
from ._targets import NetworkClassifier, NetworkRegressor


class _HiMDTCN(Network):
    input_layout = "windows"

    def __init__(
        self,
        sensors: list[list[int]] | str | None = None,
        *,
        attention: bool = True,
        causal: bool = False,
        module: Any = HiMDTCN,
        lr: float = 1e-3,
        max_epochs: int = 20,
        batch_size: int = 20,
        lr_schedule: str = "constant",
        optimizer__weight_decay: float = 1e-5,
        random_state: Any = None,
        **kwargs: Any,
    ) -> None:
        self.sensors = sensors
        self.attention = attention
        self.causal = causal
        super().__init__(
            module,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            lr_schedule=lr_schedule,
            optimizer__weight_decay=optimizer__weight_decay,
            random_state=random_state,
            **kwargs,
        )

    def module_arguments(self) -> dict[str, Any]:
        """Offer the module `attention`, `causal` and `sensors`, as lists of channels, too."""
        n_channels = self.n_channels_in_
        sensors: Any = self.sensors
        if isinstance(sensors, str) and sensors == "each":
            sensors = [[channel] for channel in range(n_channels)]
        elif sensors is not None:
            sensors = [check_channels(one, n_channels, "Each list in sensors") for one in sensors]
        if sensors == []:
            raise ValueError("sensors is empty. List each sensor's channels, or use None.")
        own = {"sensors": sensors, "attention": self.attention, "causal": self.causal}
        return super().module_arguments() | own


@with_network_parameters
class HiMDTCNClassifier(_HiMDTCN, NetworkClassifier):
    """Classify windows, ``(n_cuts, n_windows, n_channels, size)``, with Hi-MDTCN.

    The defaults are the paper's Table 3. ``module__*`` reaches :class:`sktoolwear.nn.HiMDTCN`;
    ``module__pointwise_attention=True`` adds the attention of its section 4.3.

    Parameters
    ----------
    sensors : list of lists of int or "each", default=None
        The channels of each branch, such as ``[[0, 1, 2], [3, 4, 5], [6]]``. ``None`` is one
        branch over all, and ``"each"`` one for each channel. A one-channel branch has no attention.
    attention : bool, default=True
        ``False`` removes all channel attention, the paper's first ablation.
    causal : bool, default=False
        ``True`` lets each window see only earlier ones, the paper's second ablation.
    class_weight : dict, "balanced" or None
        Weights of the classes in the loss.
    %(network_parameters)s

    Notes
    -----
    Each branch reduces a window to ``max(attention(relu(norm(conv(x)))))`` over time. Two blocks
    fuse the branches, and residual convolutions with dilations 1, 2 and 4 run across the windows.
    The last layer reads their maximum.

    References
    ----------
    "Hi-MDTCN: Hierarchical Multi-Scale Dilated Temporal Convolutional Network for Tool Condition
    Monitoring", Sensors 25(24), 7603, 2025, doi:10.3390/s25247603.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import HiMDTCNClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 5, 4, 100))
    >>> net = HiMDTCNClassifier(sensors=[[0, 1, 2], [3]], max_epochs=2, random_state=0)
    >>> net.fit(X, ["sharp", "worn"] * 4).predict_proba(X).shape
    (8, 2)
    """


@with_network_parameters
class HiMDTCNRegressor(_HiMDTCN, NetworkRegressor):
    """Estimate wear from windows, ``(n_cuts, n_windows, n_channels, size)``, with Hi-MDTCN.

    The defaults are the paper's Table 3. ``module__*`` reaches :class:`sktoolwear.nn.HiMDTCN`;
    ``module__pointwise_attention=True`` adds the attention of its section 4.3.

    Parameters
    ----------
    sensors : list of lists of int or "each", default=None
        The channels of each branch, such as ``[[0, 1, 2], [3, 4, 5], [6]]``. ``None`` is one
        branch over all, and ``"each"`` one for each channel. A one-channel branch has no attention.
    attention : bool, default=True
        ``False`` removes all channel attention, the paper's first ablation.
    causal : bool, default=False
        ``True`` lets each window see only earlier ones, the paper's second ablation.
    %(network_parameters)s

    Notes
    -----
    This is :class:`HiMDTCNClassifier`'s network, with one standardised output.

    References
    ----------
    "Hi-MDTCN: Hierarchical Multi-Scale Dilated Temporal Convolutional Network for Tool Condition
    Monitoring", Sensors 25(24), 7603, 2025, doi:10.3390/s25247603.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import HiMDTCNRegressor
    >>> X = np.random.default_rng(0).normal(size=(8, 5, 4, 100))
    >>> net = HiMDTCNRegressor(sensors=[[0, 1, 2], [3]], max_epochs=2, random_state=0)
    >>> net.fit(X, np.linspace(0, 0.3, 8)).predict(X).shape
    (8,)
    """
