"""Colour maps for images."""

from typing import Any

import matplotlib
import numpy as np

from .._core.collection import CutCollection, Shape
from .._core.transformer import CutTransformer

# Pixels of each channel from which its limits are estimated.
SAMPLE_SIZE = 2**18


class Colorizer(CutTransformer):
    """Map each channel to red, green and blue in [0, 1]: ``(n, c, h, w)`` to ``(n, 3c, h, w)``.

    The colour limits are the 0.1% and 99.9% quantiles of each channel over all training images. One
    colour therefore means one amplitude in every cut.

    Parameters
    ----------
    cmap : str, default="jet"
        The name of a Matplotlib colour map.

    Attributes
    ----------
    limits_ : ndarray of shape (n_channels, 2)
        The values that take the first and the last colour.
    colors_ : ndarray of shape (3, n_colors)
        The colour map.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import Colorizer
    >>> Colorizer().fit_transform(np.arange(64.0).reshape(2, 2, 4, 4)).shape
    (2, 6, 4, 4)
    """

    limits_: np.ndarray
    colors_: np.ndarray
    input_layout = "images"
    thread_safe = True
    _parameter_constraints = {"cmap": [str]}

    def __init__(self, cmap: str = "jet") -> None:
        self.cmap = cmap

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        if self.cmap not in matplotlib.colormaps:
            raise ValueError(
                f'cmap={self.cmap!r} is not a Matplotlib colour map. Try "jet" or "viridis".'
            )
        colormap = matplotlib.colormaps[self.cmap]
        self.colors_ = np.ascontiguousarray(colormap(np.arange(colormap.N))[:, :3].T, np.float32)
        share = max(1, SAMPLE_SIZE // len(cuts))
        rng = np.random.default_rng(0)
        samples = []
        for batch in map(cuts.read, cuts.spans()):
            pixels = batch.reshape(*batch.shape[:2], -1)
            if pixels.shape[2] > share:
                pixels = pixels.take(rng.integers(pixels.shape[2], size=share), axis=2)
            samples.append(pixels.swapaxes(0, 1).reshape(batch.shape[1], -1))
        # NumPy sorts several times faster than np.quantile selects.
        ordered = np.sort(np.hstack(samples), axis=1)
        ranks = np.arange(ordered.shape[1], dtype=float)
        wanted = ranks[-1] * np.array([0.001, 0.999])
        self.limits_ = np.array([np.interp(wanted, ranks, channel) for channel in ordered])

    def output_shape(self, shape: Shape) -> Shape:
        return 3 * shape[0], *shape[1:]

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        low, high = self.limits_.T[..., None, None].astype(np.float32)
        n_colors = self.colors_.shape[1]
        levels = (batch - low) * (n_colors / np.where(high > low, high - low, 1))
        indices = levels.clip(0, n_colors - 1, out=levels).astype(np.intp)
        planes = np.empty((len(batch), len(low), 3, *batch.shape[2:]), np.float32)
        for image in np.ndindex(batch.shape[:2]):
            self.colors_.take(indices[image], axis=1, out=planes[image], mode="clip")
        return planes.reshape(len(batch), -1, *batch.shape[2:])
