"""Hand cuts to other libraries."""

from typing import Any

import numpy as np

from .._core.collection import CutCollection, Shape
from .._core.transformer import CutTransformer


class CutStacker(CutTransformer):
    """Stack the cuts of a frame, or of any other container, into one plain array.

    Put it before a step that takes ``(n_cuts, n_channels, n_times)``, such as one of aeon's or a
    plain skorch network. The cuts must have one shape. A frame's other columns are left behind.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sktoolwear import CutSegmenter, CutStacker
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=1, n_cuts=4, random_state=0)
    >>> steps = make_pipeline(CutSegmenter(cuts.fs, duration=0.1), CutStacker())
    >>> steps.fit_transform(cuts.frame).shape
    (4, 7, 1250)
    """

    input_layout = "arrays"

    def output_shape(self, shape: Shape) -> Shape:
        """Return `shape`."""
        return shape

    def transform_cuts(self, cuts: CutCollection) -> np.ndarray:
        """Return the cuts as one array."""
        cuts.check_one_shape()
        return self._map_spans(cuts, cuts.read)

    def _wrap(self, cuts: CutCollection, outputs: Any) -> Any:
        return outputs
