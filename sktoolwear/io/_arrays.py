"""Readers for containers of named arrays: NumPy, MATLAB and HDF5."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from .._core.checks import find_channel
from ._columns import Column, FileProblem, Options, Rate, choose, matching, require
from ._stated import rate_in_attributes
from ._time_columns import MIN_RAMP, is_time_column

# NumPy's kinds of real numbers, dates and durations.
SAMPLE_KINDS = "biufmM"


def read_numpy(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read an array, or an archive of them. Pickled objects are never loaded."""
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(content, np.ndarray):
        return _columns({"": np.asarray(content)}, {}, options)
    arrays = {}
    for name in open_files.enter_context(content):
        with suppress(ValueError):  # a pickle
            arrays[name] = content[name]
    return _columns(arrays, {}, options)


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
    return _columns(arrays, {}, options)


def read_hdf5(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Open the data sets; a channel's samples stay on disk until it is loaded."""
    h5py = require("h5py")
    nodes = dict(_walk(open_files.enter_context(h5py.File(path, "r")), "", ()))
    arrays = {}
    for name, node in nodes.items():
        kind = _text(node.attrs.get("MATLAB_class", "double"))
        if isinstance(node, h5py.Dataset) and (kind in ("double", "single") or "int" in kind):
            arrays[name] = node
    return _columns(arrays, {name: node.attrs for name, node in nodes.items()}, options)


def _walk(node: Any, name: str, parents: tuple) -> Iterator[tuple[str, Any]]:
    """Yield every group and data set, also behind links, which h5py's own visit passes over."""
    if node is None:
        raise FileProblem(f"links {name!r} to data that is missing. Put the linked file beside it.")
    yield name, node
    if hasattr(node, "keys") and node not in parents and "MATLAB_sparse" not in node.attrs:
        for key in node:
            if not key.startswith("#"):  # MATLAB's own
                yield from _walk(node.get(key), join(name, key), (*parents, node))


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays in structs and cells. An element with a Name and Data goes by that name."""
    if isinstance(value, list) or (type(value) is np.ndarray and value.dtype == object):
        for index, one in enumerate(value if isinstance(value, list) else value.flat):
            named = isinstance(one, Mapping) and isinstance(one.get("Name"), str) and "Data" in one
            key, one = (one["Name"], one["Data"]) if named else (index, one)
            yield from _flatten(one, f"{name}/{key}")
    elif isinstance(value, Mapping):
        for key, one in value.items():
            yield from _flatten(one, join(name, key))
    elif type(value) in (np.ndarray, int, float, str):
        yield name, np.asarray(value)


def _columns(arrays: dict[str, Any], attributes: dict[str, Any], options: Options) -> list[Column]:
    """Choose among the arrays, and add the time columns and the rate that lie beside the choice."""
    attributes = defaultdict(dict, attributes)
    scalars: dict[str, dict] = defaultdict(dict)
    signals = {}
    for name, array in arrays.items():
        fields = array.dtype.names
        is_real = array.dtype.kind in SAMPLE_KINDS or (fields and "imag" not in fields)
        if array.size == 1:
            scalars[dirname(name)][basename(name)] = array
        elif is_real and array.size and array.ndim <= 2:
            signals[name] = array

    def columns_of(name: str, rate: Rate | None = None) -> list[Column]:
        return _split(basename(name), signals[name], attributes[name], rate)

    def rate_of(name: str) -> Rate | None:
        """Return the nearest statement: the array's own, then its group's."""
        rate = rate_in_attributes(ChainMap(attributes[name], scalars[name]), options.time_unit)
        return rate_of(dirname(name)) if name and not rate else rate

    times = [
        name
        for name, array in signals.items()
        if len(signals) > 1 and _is_vector(array) and is_time_column(*columns_of(name))
    ]
    names = [name for name in signals if name not in times] or list(signals)
    chosen = _choose(signals, names, options)
    beside = [
        name
        for name, array in signals.items()
        if options.time_column is not None
        and (name in times or basename(name) == options.time_column)
        and chosen[0].startswith(join(dirname(name), ""))
        and array.size == max(signals[chosen[0]].shape)
    ]
    names = list(dict.fromkeys(chosen + beside))
    return [column for name in names for column in columns_of(name, rate_of(name))]


def _choose(arrays: dict[str, Any], names: list[str], options: Options) -> list[str]:
    """Return what `variable` or `channels` names, or else the only array or set of vectors.

    Of all `arrays`, those in `names` are no time columns.
    """

    def find(variable: str) -> list[str]:
        if (variable := variable.strip("/")) in arrays:
            return [variable]
        members = [name for name in names if dirname(name) == variable]
        return members or matching(names, variable) or [choose(names, variable, "variable")]

    if options.variable is not None:
        return [name for one in np.atleast_1d(options.variable).tolist() for name in find(one)]
    found = [find_channel(one, list(map(basename, arrays))) for one in options.channel_names]
    if found and list(map(len, found)) == [1] * len(options.channels):
        return [list(arrays)[index] for [index] in found]
    # Short arrays beside long ones are settings, and a link only repeats its data set.
    long = [name for name in names if arrays[name].size >= MIN_RAMP] or names
    long = list({getattr(arrays[name], "id", name): name for name in long}.values())
    alike = len({(dirname(name), arrays[name].size) for name in long}) == 1
    if alike and (len(long) == 1 or all(_is_vector(arrays[name]) for name in long)):
        return long
    return [choose(names, None, "variable")]


def _split(name: str, array: Any, attributes: Mapping, rate: Rate | None) -> list[Column]:
    """Return an array's channels: its fields, itself, or its rows along the longer axis."""
    unit = _text(attributes.get("units", attributes.get("unit", ""))).partition(" since ")[0]
    column = partial(Column, unit=unit, rate=rate)
    if array.dtype.names:
        table = np.ravel(array)
        fields = {field: table[field].reshape(-1) for field in table.dtype.names}
        return [
            column(field, values.__getitem__, is_time=values.dtype.kind in "mM")
            for field, values in fields.items()
            if values.dtype.kind in SAMPLE_KINDS
        ]

    shape = array.shape
    n_times = max(shape)
    n_channels = array.size // n_times
    if n_channels == n_times:
        raise FileProblem(f"has a square array, {shape}, so either axis could be the time.")
    scale = attributes.get("scale_factor")
    offset = attributes.get("add_offset")

    def load(channel: int, part: slice) -> np.ndarray:
        values = array[tuple(part if length == n_times else channel for length in shape)]
        # Either attribute has one value for all channels, or one for each.
        if scale is not None:
            values = values * float(np.take(scale, channel, mode="wrap"))
        if offset is not None:
            values = values + float(np.take(offset, channel, mode="wrap"))
        return values

    name = name if n_channels == 1 else ""
    is_time = array.dtype.kind in "mM"
    return [column(name, partial(load, i), is_time=is_time) for i in range(n_channels)]


def _text(attribute: Any) -> str:
    value = np.ravel(attribute)[0] if np.size(attribute) == 1 else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _is_vector(array: Any) -> bool:
    return array.size == max(array.shape) and not array.dtype.names
