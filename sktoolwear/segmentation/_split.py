"""Split one long recording into its cuts."""

from typing import Any

from .._core.collection import BATCH_VALUES, check_finite
from .._core.reading import read_one
from ._engagement import find_cuts
from ._envelope import judged
from ._rules import Rules


def split_cuts(
    recording: Any,
    fs: float,
    *,
    channels: list[int] | None = None,
    min_duration: float = 0.2,
    min_gap: float = 0.1,
    has_pauses: bool = False,
    return_bounds: bool = False,
) -> Any:
    """Find the separate cuts in a recording, as :class:`~sktoolwear.CutSegmenter` finds one.

    Parameters
    ----------
    recording : array of shape (n_channels, n_times) or (n_times,)
        The recording, or a result of :func:`read_signal`. A memory map is read in pieces.
    fs : float
        Sampling rate in hertz.
    channels : list of int, default=None
        The channels to judge by; ``None`` is all.
    min_duration : float, default=0.2
        Engagements of fewer seconds are knocks, not cuts.
    min_gap : float, default=0.1
        About the shortest pause, in seconds, that parts two cuts. Raise it if a slow cutter's
        teeth are taken for cuts.
    has_pauses : bool, default=False
        Whether you know that the machine idles in the recording. Its quieter stretches are then
        pauses, even where they look like a lighter load.
    return_bounds : bool, default=False
        Whether to return the sample indices too.

    Returns
    -------
    cuts : list of arrays of shape (n_channels, n_times_i)
        Views of the recording, each from entry to exit. Without any idling it is one cut.
    bounds : ndarray of shape (n_cuts, 2)
        Each cut's first sample and the one after its last, if `return_bounds`.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear.datasets import make_milling
    >>> from sktoolwear.io import split_cuts
    >>> cuts = make_milling(n_tools=1, n_cuts=30, random_state=0)
    >>> len(split_cuts(np.hstack(cuts.data[:4]), cuts.fs))
    4
    """
    if not fs > 0:
        raise ValueError(f"fs must be a positive number of hertz; got {fs!r}.")
    whole = read_one(recording, fs, "split_cuts")
    signal = whole.items[0]
    for start in range(0, signal.shape[1], BATCH_VALUES):
        check_finite(signal[:, start : start + BATCH_VALUES], "The recording", start)
    rules = Rules(min_gap=min_gap, knock_seconds=min_duration, needs_proof=not has_pauses)
    bounds = find_cuts(signal[judged(channels, len(signal))], fs, rules)
    cuts = whole.as_recordings([signal[:, start:stop] for start, stop in bounds])
    return (cuts, bounds) if return_bounds else cuts
