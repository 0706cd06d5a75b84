"""Readers for containers of named arrays: NumPy, MATLAB and HDF5."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from .._core.checks import find_channel
from ._clocks import MIN_RAMP, is_clock
from ._columns import Column, FileProblem, Options, Rate, choose, matching, require
from ._stated import rate_in_attributes


def read_numpy(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read an array, or an archive of them. Pickled objects are never loaded."""
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(content, np.ndarray):
        return _columns({"": np.asarray(content)}, options)
    arrays = {}
    for name in open_files.enter_context(content):
        try:
            arrays[name] = content[name]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
    return _columns(arrays, options)


def read_matlab(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read version 5 through SciPy, and 7.3, which is HDF5, through h5py."""
    if matfile_version(path)[0] == 2:
        return read_hdf5(path, open_files, options)
    content = loadmat(path, simplify_cells=True)
    arrays = dict(_flatten({k: v for k, v in content.items() if not k.startswith("__")}))
    if "__function_workspace__" in content and all(a.size <= 1 for a in arrays.values()):
        raise FileProblem(
            "holds only MATLAB objects, such as tables, strings or functions. Save the samples as "
            "a numeric array, for example with table2array."
        )
    return _columns(arrays, options)


def read_hdf5(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Open the data sets; a channel's samples stay on disk until it is loaded."""
    h5py = require("h5py")
    nodes = dict(_walk(open_files.enter_context(h5py.File(path, "r")), "", ()))
    arrays = {}
    for name, node in nodes.items():
        kind = _text(node.attrs.get("MATLAB_class", "double"))
        if isinstance(node, h5py.Dataset) and (kind in ("double", "single") or "int" in kind):
            arrays[name] = node
    return _columns(arrays, options, {name: node.attrs for name, node in nodes.items()})


def _walk(node: Any, name: str, parents: tuple) -> Iterator[tuple[str, Any]]:
    """Yield every group and data set, also behind links, which h5py's own visit passes over."""
    if node is None:
        raise FileProblem(f"links {name!r} to data that is missing. Put the linked file beside it.")
    yield name, node
    if hasattr(node, "keys") and node not in parents and "MATLAB_sparse" not in node.attrs:
        for key in node:
            if not key.startswith("#"):  # MATLAB's own
                yield from _walk(node.get(key), f"{name}/{key}".lstrip("/"), (*parents, node))


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays in structs and cells. An element with a Name and Data goes by that name."""
    if isinstance(value, list) or (type(value) is np.ndarray and value.dtype == object):
        for index, one in enumerate(value if isinstance(value, list) else value.flat):
            named = isinstance(one, Mapping) and isinstance(one.get("Name"), str) and "Data" in one
            key, one = (one["Name"], one["Data"]) if named else (index, one)
            yield from _flatten(one, f"{name}/{key}")
    elif isinstance(value, Mapping):
        for key, one in value.items():
            yield from _flatten(one, f"{name}/{key}".lstrip("/"))
    elif type(value) in (np.ndarray, int, float, str):
        yield name, np.asarray(value)


def _columns(
    arrays: dict[str, Any], options: Options, attributes: Mapping[str, Mapping] | None = None
) -> list[Column]:
    """Choose among the arrays, and add the clocks and the rate that lie beside the choice."""
    scalars: dict[str, dict] = defaultdict(dict)
    signals = {}
    for name, array in arrays.items():
        fields = array.dtype.names or ()
        is_real = array.dtype.kind in "biufmM" or (fields and "imag" not in fields)
        if array.size == 1:
            scalars[_parent(name)][_leaf(name)] = array
        elif is_real and array.size and array.ndim <= 2:
            signals[name] = array

    def columns_of(name: str, rate: Rate | None = None) -> list[Column]:
        return _split(name, signals[name], (attributes or {}).get(name, {}), rate)

    def rate_of(name: str) -> Rate | None:
        """Return the nearest statement: the array's own, then its group's."""
        for stated in (attributes or {}).get(name, {}), scalars[name]:
            if rate := rate_in_attributes(stated, options.time_unit):
                return rate
        return rate_of(_parent(name)) if name else None

    clocks = [
        name
        for name, array in signals.items()
        if len(signals) > 1 and _is_vector(array) and is_clock(columns_of(name)[0])
    ]
    chosen = _choose(signals, clocks if len(clocks) < len(signals) else [], options)
    beside = [
        name
        for name in [*clocks, *(name for name in signals if _leaf(name) == options.time_column)]
        if chosen[0].startswith(f"{_parent(name)}/".lstrip("/"))
        and signals[name].size == max(signals[chosen[0]].shape)
    ]
    names = dict.fromkeys(chosen + (beside if options.time_column is not None else []))
    return [column for name in names for column in columns_of(name, rate_of(name))]


def _choose(arrays: dict[str, Any], clocks: list[str], options: Options) -> list[str]:
    """Return what `variable` or `channels` names, or else the only array or set of vectors."""
    names = [name for name in arrays if name not in clocks]

    def find(variable: str) -> list[str]:
        if (variable := variable.strip("/")) in arrays:
            return [variable]
        members = [name for name in names if _parent(name) == variable]
        return members or matching(names, variable) or [choose(names, variable, "variable")]

    if options.variable is not None:
        return [name for one in np.atleast_1d(options.variable).tolist() for name in find(one)]
    if channels := [one for one in options.channels or [] if isinstance(one, str)]:
        found = [find_channel(one, list(map(_leaf, arrays))) for one in channels]
        if [len(one) for one in found] == [1] * len(options.channels):
            return [list(arrays)[one[0]] for one in found]
    # Short arrays beside long ones are settings, and a link only repeats its data set.
    long = [name for name in names if arrays[name].size >= MIN_RAMP] or names
    long = list({getattr(arrays[name], "id", name): name for name in long}.values())
    alike = len({(_parent(name), arrays[name].size) for name in long}) == 1
    if alike and (len(long) == 1 or all(_is_vector(arrays[name]) for name in long)):
        return long
    return [choose(names, None, "variable")]


def _split(name: str, array: Any, attributes: Mapping, rate: Rate | None) -> list[Column]:
    """Return an array's channels: its fields, itself, or its rows along the longer axis."""
    unit = _text(attributes.get("units", attributes.get("unit", ""))).partition(" since ")[0]
    scale, offset = attributes.get("scale_factor"), attributes.get("add_offset")

    def load(index: tuple, axis: int, channel: int, part: slice) -> np.ndarray:
        values = np.ravel(array[(*index[:axis], part, *index[axis:])])
        if scale is not None:
            values = values * _of_channel(scale, channel)
        return values if offset is None else values + _of_channel(offset, channel)

    def column(name: str | None, load: Any, dtype: np.dtype) -> Column:
        return Column(name, load, unit, rate, is_time=dtype.kind in "mM")

    if array.dtype.names:
        return [
            column(
                field, lambda part, field=field: np.ravel(array[part][field]), array.dtype[field]
            )
            for field in array.dtype.names
            if array.dtype[field].kind in "biufmM"
        ]
    axis = int(np.argmax(array.shape))
    if array.ndim == 1 or min(array.shape) == 1:
        return [
            column(
                _leaf(name) or None, partial(load, (0,) * (array.ndim - 1), axis, 0), array.dtype
            )
        ]
    if array.shape[0] == array.shape[1]:
        raise FileProblem(f"has a square array, {array.shape}, so either axis could be the time.")
    return [
        column(None, partial(load, (i,), axis, i), array.dtype) for i in range(min(array.shape))
    ]


def _of_channel(attribute: Any, channel: int) -> float:
    values = np.ravel(attribute)
    return float(values[channel if len(values) > 1 else 0])


def _text(attribute: Any) -> str:
    value = np.ravel(attribute)[0] if np.size(attribute) == 1 else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _is_vector(array: Any) -> bool:
    return array.size == max(array.shape) and not array.dtype.names


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


def _leaf(name: str) -> str:
    return name.rpartition("/")[2]
