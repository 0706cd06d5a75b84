"""Standardise channels."""

from typing import Any

import numpy as np

from .._core.collection import CutCollection
from .._core.resources import map_threads
from .._core.transformer import SampleTransformer

# A training cut this many times louder than the typical one may be in another unit.
FAULTY_FACTOR = 100


class ChannelScaler(SampleTransformer):
    """Give each channel zero mean and unit spread over all training cuts.

    Cuts are never scaled one by one, because their amplitude is the sign of wear.

    Parameters
    ----------
    compress : bool, default=False
        Divide by the spread of the quietest tenth of the cuts instead, and take the inverse
        hyperbolic sine. Quiet cuts stay nearly linear and loud ones become logarithmic, so that a
        network can tell quiet states apart when others are a hundred times louder. Cuts that
        are that much louder than the typical one do not count in the mean.

    Attributes
    ----------
    mean_ : ndarray of shape (n_channels,)
        Each channel's mean over all training samples.
    scale_ : ndarray of shape (n_channels,)
        What each channel is divided by: its standard deviation, or 1 for a constant channel.

    Notes
    -----
    The output is ``(x - mean_) / scale_``, or the inverse hyperbolic sine of that.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import ChannelScaler
    >>> ChannelScaler().fit_transform(np.array([[[1, 1]], [[3, 3]]]))[:, 0]
    array([[-1., -1.],
           [ 1.,  1.]], dtype=float32)
    """

    mean_: np.ndarray
    scale_: np.ndarray
    _parameter_constraints = {"compress": ["boolean"]}

    def __init__(self, *, compress: bool = False) -> None:
        self.compress = compress

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        def moments(span: slice) -> np.ndarray:
            batch = cuts.read(span)
            mean = batch.mean(axis=-1, keepdims=True)
            centred = batch - mean
            # What float32 rounded off the mean matters under a large offset.
            residue = centred.mean(axis=-1).astype(float)
            variance = np.square(centred, out=centred).mean(axis=-1) - residue**2
            return np.stack([mean[..., 0] + residue, variance], axis=1)

        means, variances = np.concatenate(map_threads(moments, cuts.spans())).swapaxes(0, 1)
        weights = np.array(cuts.shapes)[:, [1] * self.n_channels_in_]
        if self.compress:
            power = variances + means**2
            weights *= power <= FAULTY_FACTOR**2 * np.median(power, axis=0)
        self.mean_ = np.average(means, axis=0, weights=weights)
        squares = variances + (means - self.mean_) ** 2
        variance = np.average(squares, axis=0, weights=weights)
        if self.compress:
            variance = np.quantile(squares, 0.1, axis=0).clip(1e-6 * variance)
        spread = np.sqrt(variance.clip(0))
        constant = spread <= np.finfo(np.float32).eps * np.abs(self.mean_)
        self.scale_ = np.where(constant, 1.0, spread)

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        scaled = np.subtract(batch, self.mean_.astype(np.float32)[:, None], out=batch)
        scaled /= self.scale_.astype(np.float32)[:, None]
        if not self.compress:
            return scaled
        # np.arcsinh is several times slower, because it is not vectorised.
        size = np.abs(scaled)
        size += np.sqrt(size * size + 1)
        return np.copysign(np.log(size, out=size), scaled, out=size)
