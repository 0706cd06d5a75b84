"""The one shape in which every loader returns its cuts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._core.recording import as_recording
from .._core.stages import stages_of
from .._core.tables import object_series


def make_bunch(
    data: Any,
    table: pd.DataFrame,
    *,
    wear: np.ndarray,
    target: np.ndarray | None = None,
    thresholds: Any = None,
    fs: float,
    channel_names: Sequence[str],
    description: str,
    **extra: Any,
) -> Bunch:
    """Assemble a data set. `table` has ``tool``, ``age`` and the conditions, and no target.

    The target is given, or else follows from `wear` and `thresholds`.
    """
    names = list(channel_names)
    recordings = [as_recording(cut, fs, names) for cut in data]
    frame = table.reset_index(drop=True)
    frame.insert(0, "signal", object_series(recordings))
    return Bunch(
        data=data if isinstance(data, np.ndarray) else recordings,
        target=stages_of(wear, thresholds) if target is None else target,
        thresholds=thresholds,
        wear=wear,
        groups=np.array(frame["tool"].tolist()),
        fs=fs,
        channel_names=list(channel_names),
        DESCR=description,
        frame=frame,
        **extra,
    )
