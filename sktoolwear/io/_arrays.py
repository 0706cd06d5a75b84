"""Readers for containers of named arrays: NumPy, MATLAB and HDF5."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from ._columns import Column, FileProblem, Rate, choose, is_rate_name, require
from ._time import is_time_name


def read_numpy(path: Path, open_files: ExitStack, variable: Any, channels: Any) -> list[Column]:
    """Read an array, or an archive of them. Pickled objects are refused."""
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    arrays = {"": content} if isinstance(content, np.ndarray) else open_files.enter_context(content)
    return _columns(dict(arrays), variable, channels)


def read_matlab(path: Path, open_files: ExitStack, variable: Any, channels: Any) -> list[Column]:
    """Read version 5 through SciPy, and 7.3, which is HDF5, through h5py."""
    if matfile_version(path)[0] == 2:
        return read_hdf5(path, open_files, variable, channels)
    return _columns(dict(_flatten(loadmat(path, simplify_cells=True))), variable, channels)


def read_hdf5(path: Path, open_files: ExitStack, variable: Any, channels: Any) -> list[Column]:
    """Open the data sets; a channel's samples stay on disk until it is loaded."""
    h5py = require("h5py")
    file = open_files.enter_context(h5py.File(path, "r"))
    nodes = {"": file}
    file.visititems(nodes.__setitem__)
    arrays = {}
    for name, node in nodes.items():
        kind = node.attrs.get("MATLAB_class", b"double")
        internal = name.startswith("#") or "MATLAB_sparse" in node.parent.attrs
        numeric = kind in (b"double", b"single") or b"int" in kind
        if isinstance(node, h5py.Dataset) and numeric and not internal:
            arrays[name] = node
        for key in filter(is_rate_name, node.attrs):
            arrays[f"{name}/{key}".lstrip("/")] = np.asarray(node.attrs[key])
    return _columns(arrays, variable, channels)


def _flatten(struct: Mapping, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | int | float):
            yield prefix + name, np.asarray(value)


def _columns(arrays: dict[str, Any], variable: Any, channels: Any) -> list[Column]:
    """Choose among the arrays, and add the time vector and the rate that lie beside the choice."""
    numeric = {k: a for k, a in arrays.items() if a.dtype.kind in "biuf" or a.dtype.names}
    signals = {
        name: array
        for name, array in numeric.items()
        if array.size > 1 and array.ndim <= 2 and "imag" not in (array.dtype.names or ())
    }
    times = {name for name in signals if is_time_name(_leaf(name)) and _is_vector(signals[name])}
    chosen = _choose([name for name in signals if name not in times], variable, channels)

    rates = {
        _parent(name): Rate(float(np.ravel(array)[0]))
        for name, array in numeric.items()
        if array.size == 1 and is_rate_name(_leaf(name)) and np.ravel(array)[0] > 0
    }
    columns = []
    for name in chosen:
        # The nearest statement counts: the array's own, then its group's.
        owners = [owner for owner in rates if f"{name}/".startswith(f"{owner}/".lstrip("/"))]
        rate = rates[max(owners, key=len)] if owners else None
        columns += _split(name, signals[name], rate)
    for name in sorted(times):
        beside = _parent(name) == _parent(chosen[0])
        if beside and signals[name].size == max(signals[chosen[0]].shape):
            columns += _split(name, signals[name], None)
    return columns


def _choose(names: list[str], variable: Any, channels: Any) -> list[str]:
    if isinstance(variable, list | tuple):
        return [choose(names, one.strip("/"), "variable") for one in variable]
    if variable is not None:
        variable = variable.strip("/")
        if members := [name for name in names if _parent(name) == variable]:
            return members
    elif isinstance(channels, list | tuple):
        for wanted in ([getattr(one, "source", one) for one in channels], channels):
            named = [name for name in names if _leaf(name) in wanted]
            if named and len(named) == len(set(wanted)):
                return named
    return [choose(names, variable, "variable")]


def _split(name: str, array: Any, rate: Rate | None) -> list[Column]:
    def load(index: Any) -> np.ndarray:
        return np.ravel(array[index])

    if fields := array.dtype.names:
        fields = [field for field in fields if array.dtype[field].kind in "biufM"]
        return [Column(field, partial(load, field), rate=rate) for field in fields]
    if _is_vector(array):
        return [Column(_leaf(name) or None, partial(load, ...), rate=rate)]
    n_rows, n_columns = array.shape
    if n_rows == n_columns:
        raise FileProblem(f"has a square array, {array.shape}, so either axis could be the time.")
    indices = range(n_rows) if n_rows < n_columns else [np.s_[:, i] for i in range(n_columns)]
    return [Column(None, partial(load, index), rate=rate) for index in indices]


def _is_vector(array: Any) -> bool:
    return array.size == max(array.shape)


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


def _leaf(name: str) -> str:
    return name.rpartition("/")[2]
