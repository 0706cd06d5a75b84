"""Send cached cuts to joblib's and Dask's workers as references to their packs.

Left alone, joblib maps a pack once for every cut in a list, and both copy the cuts in a table. Only
their own pickles are told otherwise, so that none that a user keeps depends on the cache.
"""

import copyreg
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from ..._core.compat import is_pickled_by_dask, register_worker_reducer
from ..._core.recording import MappedRecording, Recording, as_recording
from ._packs import map_pack, open_packs

# Packs that came here by name, and that this process's peers can therefore open too.
_named_packs: set[str] = set()


class _Reference:
    """Stands in for a recording, and is unpickled as that recording."""

    def __init__(self, recording: MappedRecording) -> None:
        self.recording = recording

    def __reduce__(self) -> tuple:
        cut, pack = self.recording, str(self.recording.filename)
        samples = open_packs.get(pack)
        if samples is None or not np.may_share_memory(samples, cut):
            return cut.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        if cut.dtype != samples.dtype or not Path(pack).exists():  # cleared by hand
            return as_recording, (np.array(cut), cut.fs, cut.channel_names)
        start = (cut.ctypes.data - samples.ctypes.data) // samples.itemsize
        return _reopen, (pack, start, cut.shape, cut.strides, cut.fs, cut.channel_names)


def _reopen(pack: str, start: int, shape: tuple, strides: tuple, *facts: Any) -> Recording:
    _named_packs.add(pack)
    return as_recording(as_strided(map_pack(pack)[start:], shape, strides, subok=True), *facts)


def _with_references(column: pd.Series) -> pd.Series:
    if column.dtype != object or MappedRecording not in map(type, column.to_numpy()):
        return column
    cells = (_Reference(cell) if type(cell) is MappedRecording else cell for cell in column)
    column = column.copy()
    column.iloc[:] = np.fromiter(cells, object, len(column))
    return column


def _reduce_series(series: pd.Series) -> Any:
    return _with_references(series).__reduce_ex__(pickle.DEFAULT_PROTOCOL)


def _reduce_frame(frame: pd.DataFrame) -> Any:
    for position in np.flatnonzero([dtype == np.object_ for dtype in frame.dtypes]):
        column = frame.iloc[:, position]
        if (references := _with_references(column)) is not column:
            frame = frame.copy(deep=False)
            frame.isetitem(position, references.to_numpy())
    return frame.__reduce_ex__(pickle.DEFAULT_PROTOCOL)


def _reduce_recording(cut: MappedRecording) -> tuple:
    if is_pickled_by_dask() and (str(cut.filename) in _named_packs or _cluster_sees_cache()):
        return _Reference(cut).__reduce__()
    return cut.__reduce_ex__(pickle.DEFAULT_PROTOCOL)


def _cluster_sees_cache() -> bool:
    from distributed import LocalCluster, default_client

    if os.environ.get("SKTOOLWEAR_CACHE_IS_SHARED") == "1":
        return True
    with suppress(ValueError):  # there is no client
        return isinstance(default_client().cluster, LocalCluster)
    return False


copyreg.pickle(MappedRecording, _reduce_recording)
register_worker_reducer(MappedRecording, lambda cut: _Reference(cut).__reduce__())
register_worker_reducer(pd.Series, _reduce_series)
register_worker_reducer(pd.DataFrame, _reduce_frame)
