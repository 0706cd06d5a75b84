"""Send cached cuts to joblib's workers as references to their packs.

Left alone, joblib copies them. Only its own pickler is told otherwise, so no pickle that a user
keeps depends on the cache.
"""

import copyreg
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from ..._core.compat import register_worker_reducer
from ..._core.recording import MappedRecording, Recording, as_recording
from ._packs import map_pack, open_packs


def send_by_reference() -> None:
    """Teach joblib's pickler, in this process, about cuts that lie in packs."""
    for kind, reducer in (CUT_REDUCERS | TABLE_REDUCERS).items():
        register_worker_reducer(kind, reducer)


def _reduce_cut(cut: Recording) -> tuple:
    rebuild, (array, *facts) = cut.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    for pack, samples in open_packs.copy().items():
        is_view = np.may_share_memory(samples, array) and array.dtype == samples.dtype
        if is_view and Path(pack).exists():
            start = (array.ctypes.data - samples.ctypes.data) // samples.itemsize
            return _reopen, (pack, start, array.shape, array.strides, *facts)
    return rebuild, (array, *facts)


def _reopen(pack: str, start: int, shape: tuple, strides: tuple, *facts: Any) -> Recording:
    send_by_reference()  # the worker may hand the cut back, or on
    return as_recording(as_strided(map_pack(pack)[start:], shape, strides, subok=True), *facts)


def _reduce_table(table: pd.DataFrame | pd.Series) -> Any:
    """Pickle a table of cuts here, since joblib leaves a column of objects to plain pickle."""
    frame = pd.DataFrame(table)
    cells = frame.iloc[:, np.flatnonzero(frame.dtypes == np.object_)].to_numpy().flat
    if CUT_REDUCERS.keys().isdisjoint(map(type, cells)):
        return table.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    content = io.BytesIO()
    pickler = pickle.Pickler(content, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = copyreg.dispatch_table | CUT_REDUCERS
    pickler.dump(table)
    return pickle.loads, (content.getvalue(),)


# A segmenter's views of cached cuts are plain recordings.
CUT_REDUCERS: dict = {Recording: _reduce_cut, MappedRecording: _reduce_cut}
TABLE_REDUCERS: dict = {pd.Series: _reduce_table, pd.DataFrame: _reduce_table}
