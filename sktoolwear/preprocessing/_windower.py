"""Cut signals into windows, keeping one row a cut."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.checks import COUNT
from .._core.collection import CutCollection, Shape
from .._core.compat import StrOptions
from .._core.transformer import SampleTransformer


class Windower(SampleTransformer):
    """Split each cut into windows: ``(n, c, t)`` becomes ``(n, n_windows, c, size)``.

    Samples after the last whole window are dropped. For a float32 array and no `n_windows` the
    output is a read-only view, so overlapping windows cost no memory.

    Parameters
    ----------
    size : int or "auto"
        Samples in a window. ``"auto"`` divides the shortest training cut into `n_windows` (or
        16) windows of 32 to `max_size` samples.
    step : int, default=None
        Samples between the starts of windows; ``None`` is `size`.
    n_windows : int, default=None
        Instead of a step, spread this many windows evenly over each cut. Cuts of any length then
        give one shape, at one cost.
    max_size : int, default=1000
        The most samples that ``size="auto"`` gives a window.

    Attributes
    ----------
    size_ : int
        Samples in a window.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import Windower
    >>> Windower(size=1000).fit_transform(np.zeros((2, 7, 50_000))).shape
    (2, 50, 7, 1000)
    """

    size_: int
    _parameter_constraints = {
        "size": [COUNT, StrOptions({"auto"})],
        "step": [COUNT, None],
        "n_windows": [COUNT, None],
        "max_size": [COUNT],
    }

    def __init__(
        self,
        size: int | str,
        step: int | None = None,
        *,
        n_windows: int | None = None,
        max_size: int = 1000,
    ) -> None:
        self.size = size
        self.step = step
        self.n_windows = n_windows
        self.max_size = max_size

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        if self.step is not None and self.n_windows is not None:
            raise ValueError("step and n_windows both space the windows. Set one of them to None.")
        shortest = min(n_times for _, n_times in cuts.shapes)
        floor = max(32, self.n_channels_in_)
        learnt = min(max(shortest // (self.n_windows or 16), floor), self.max_size, shortest)
        self.size_ = learnt if self.size == "auto" else int(self.size)

    def output_shape(self, shape: Shape) -> Shape:
        n_channels, n_times = shape
        if n_times < self.size_:
            raise ValueError(
                f"is too short: it has {n_times} samples, and a window has size={self.size_}. "
                "Use a smaller size, or leave the cut out."
            )
        fitting = (n_times - self.size_) // (self.step or self.size_) + 1
        return self.n_windows or fitting, n_channels, self.size_

    def transform_cuts(self, cuts: CutCollection) -> Any:
        signals = cuts.items
        if self.n_windows or not isinstance(signals, np.ndarray) or signals.dtype != np.float32:
            return self._map_spans(cuts, lambda span: self.transform_batch(cuts.read(span)))
        self._output_shapes(cuts)
        cuts.check_finite()
        return self.transform_batch(signals)

    def describe_output(self, cuts: CutCollection, outputs: Any) -> Any:
        return cuts.as_recordings(outputs, is_windowed=True)

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(batch, self.size_, axis=-1).swapaxes(1, 2)
        if self.n_windows is None:
            return windows[:, :: self.step or self.size_]
        return windows[:, np.linspace(0, windows.shape[1] - 1, self.n_windows).astype(int)]
