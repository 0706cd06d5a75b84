"""Change the sampling rate."""

from fractions import Fraction
from typing import Any

import numpy as np
from scipy.signal import resample_poly

from .._core.checks import POSITIVE
from .._core.collection import CutCollection, Shape
from .._core.transformer import SampleTransformer

# The anti-aliasing filter has twenty taps for each unit of the ratio's larger term.
MAX_RATIO_TERM = 100_000


class Resampler(SampleTransformer):
    """Change the sampling rate with an anti-aliasing polyphase filter.

    Parameters
    ----------
    fs : float
        The input's sampling rate in hertz.
    target_fs : float
        The output's sampling rate in hertz, within a factor of 100,000 of `fs`. Give this as
        ``fs`` to the steps that follow.

    Attributes
    ----------
    up_, down_ : int
        The ratio of the rates, in lowest terms.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import Resampler
    >>> Resampler(fs=50_000, target_fs=20_000).fit_transform(np.ones((2, 3, 1000))).shape
    (2, 3, 400)
    """

    up_: int
    down_: int
    _parameter_constraints = {"fs": [POSITIVE], "target_fs": [POSITIVE]}

    def __init__(self, fs: float, target_fs: float) -> None:
        self.fs = fs
        self.target_fs = target_fs

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        slow, fast = sorted([float(self.fs), float(self.target_fs)])
        if fast > MAX_RATIO_TERM * slow:
            raise ValueError(
                f"fs={self.fs:g} and target_fs={self.target_fs:g} differ by more than a factor of "
                f"{MAX_RATIO_TERM:,}. Check that both are in hertz, or resample in two steps."
            )
        terms = Fraction(slow / fast).limit_denominator(MAX_RATIO_TERM).as_integer_ratio()
        self.up_, self.down_ = terms if self.target_fs < self.fs else terms[::-1]

    def describe_output(self, cuts: CutCollection, outputs: Any) -> Any:
        return cuts.as_recordings(outputs, fs=cuts.fs and float(self.target_fs))

    def output_shape(self, shape: Shape) -> Shape:
        return shape[0], -(-shape[1] * self.up_ // self.down_)

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        # A force's offset would otherwise ring at the edges and ripple between filter phases.
        offset = batch.mean(axis=-1, keepdims=True)
        return offset + resample_poly(batch - offset, self.up_, self.down_, axis=-1, padtype="edge")
