"""Gaussian smoothing of images."""

from numbers import Real

import numpy as np
from scipy.ndimage import gaussian_filter

from .._core.collection import Shape
from .._core.compat import Interval
from .._core.transformer import CutTransformer


class GaussianSmoother(CutTransformer):
    """Blur each image along its last two axes, so channels and cuts never mix.

    Parameters
    ----------
    sigma : float or (float, float), default=1.0
        The standard deviation in pixels; a pair gives the rows' and the columns'.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import GaussianSmoother
    >>> point = np.zeros((1, 1, 9, 9))
    >>> point[..., 4, 4] = 1
    >>> round(float(GaussianSmoother().fit_transform(point).max()), 3)
    0.159
    """

    input_layout = "images"
    thread_safe = True
    _parameter_constraints = {"sigma": [Interval(Real, 0, None, closed="left"), "array-like"]}

    def __init__(self, sigma: float | tuple[float, float] = 1.0) -> None:
        self.sigma = sigma

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        return gaussian_filter(batch, self.sigma, axes=(2, 3))
