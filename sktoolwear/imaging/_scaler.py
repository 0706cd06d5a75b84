"""Standardise images."""

from typing import Any

import numpy as np

from .._core.collection import CutCollection, Shape
from .._core.transformer import CutTransformer

MAX_DEVIATIONS = 4


class ImageScaler(CutTransformer):
    """Subtract the mean training image, and give each plane unit spread.

    What all cuts share, such as the machine's own spectrum, then no longer hides how they differ.
    Unlike :class:`Colorizer`, it keeps one plane for each. Values are clipped at ±4.

    Attributes
    ----------
    mean_ : ndarray of shape (n_planes, height, width)
        The mean training image.
    scale_ : ndarray of shape (n_planes, 1, 1)
        Each plane's standard deviation about it, or 1 where that is zero.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import ImageScaler
    >>> ImageScaler().fit_transform(np.array([[[[0, 10]]], [[[2, 12]]]]))[:, 0, 0].tolist()
    [[-1.0, -1.0], [1.0, 1.0]]
    """

    mean_: np.ndarray
    scale_: np.ndarray
    input_layout = "images"
    thread_safe = True

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        cuts.check_one_shape()
        total = sum(batch.sum(axis=0, dtype=float) for batch in cuts.batches())
        self.mean_ = np.asarray(total / len(cuts), np.float32)
        squares = sum(np.square(batch - self.mean_).sum(0, dtype=float) for batch in cuts.batches())
        spread = np.sqrt(np.mean(squares, axis=(1, 2), keepdims=True) / len(cuts))
        self.scale_ = np.where(spread > 0, spread, 1).astype(np.float32)

    def output_shape(self, shape: Shape) -> Shape:
        if shape != self.mean_.shape:
            raise ValueError(f"has shape {shape}, but the training images had {self.mean_.shape}.")
        return shape

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        return ((batch - self.mean_) / self.scale_).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
