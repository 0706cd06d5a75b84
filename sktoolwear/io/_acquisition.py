"""Readers for formats that name their own channels: TDMS, LVM, UFF, WAV and Parquet."""

import re
import warnings
from contextlib import ExitStack
from functools import cache, partial
from itertools import filterfalse
from pathlib import Path

import numpy as np
import polars as pl

from ._columns import HEAD, Column, FileProblem, Options, Rate, choose, require
from ._measured import SECOND
from ._stated import rate_in_attributes, rate_of_labview_step, rate_of_step, seconds_per
from ._table import decode, parse_stamps
from ._text import read_text
from ._time_columns import mentions_time

TRUNCATED = "is truncated: it has fewer samples than its header says. Copy it again."
# A writer that cannot seek back, as into a pipe, leaves a size near the largest that fits.
OPEN_SIZES = (2**31, 2**32)
MAX_SPECIMEN_ROWS = 10
UFF_FUNCTION = 58
UFF_TIME_RESPONSE = 1
UFF_TIME_AXIS = 17
EPOCH = np.datetime64(0, "s")


def read_tdms(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Open one group; a channel's samples stay on disk until it is loaded."""
    # Given a path, npTDMS would trust an index file beside it, which may be stale.
    stream = open_files.enter_context(path.open("rb"))
    file = open_files.enter_context(require("nptdms").TdmsFile.open(stream))
    if file.file_status.incomplete_final_segment:
        raise FileProblem("is truncated: its last segment is incomplete. Export it again.")
    groups = {
        group.name: [c for c in group.channels() if len(c) and c.dtype.kind in "biufM"]
        for group in file.groups()
    }
    group = choose(filter(groups.get, groups), options.variable, "group")
    columns = []
    for channel in groups[group]:
        stated = {**file.properties, **file[group].properties, **channel.properties}
        unit = stated.get("wf_xunit_string") or "s"
        rate = rate_of_step(stated.get("wf_increment", 0), unit, options.time_unit)
        start = None
        if "wf_start_time" in stated or "wf_start_offset" in stated:
            # LabVIEW writes the year 1904 where it knows no time.
            began = max(0, (stated.get("wf_start_time", EPOCH) - EPOCH) / SECOND)
            offset = stated.get("wf_start_offset", 0) * seconds_per(options.time_unit or unit)
            start = began + offset
        columns.append(
            Column(
                channel.name,
                channel.__getitem__,
                unit=stated.get("unit_string", ""),
                rate=rate or rate_in_attributes(stated, options.time_unit),
                start=start,
                is_time=channel.dtype.kind == "M",
            )
        )
    return columns


def read_lvm(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read one segment, or all of them where their time columns can show that they join up."""
    # lvm_read.read would load a pickle that lies beside the file.
    text = decode(path.read_bytes(), options.encoding)
    if not text.startswith("LabVIEW Measurement"):  # saved without headers
        return read_text(path, open_files, options)
    content = require("lvm_read").read_str(text)
    segments = {
        str(number): content[number]
        for number in range(content["Segments"])
        if len(content[number].get("data", ()))
    }
    layouts = {tuple(segment["Channel names"]) for segment in segments.values()}
    joinable = options.variable is None and len(layouts) == 1 and "X_Value" in next(iter(layouts))
    numbers = list(segments) if joinable else [choose(segments, options.variable, "segment")]
    chosen = [segments[number] for number in numbers]
    for segment in chosen:
        if axes := set(segment.get("X_Dimension", [])) - {"", "Time"}:
            raise FileProblem(f"holds a spectrum or curve over {min(axes)}. Export the samples.")
        _check_rows(path, len(segment["data"]), np.nanmax([0, *segment.get("Samples", [])]))
    names = [name for name in chosen[0]["Channel names"] if name != "Comment"]
    table = np.vstack([segment["data"][:, : len(names)] for segment in chosen])
    table = table[~np.isnan(table).all(axis=1)]

    def describe(name: str, row: int) -> str:
        return (
            f"has no number for {name!r} at sample {row + 1} of {len(table)}: it is truncated or "
            "has gaps. Repair it, or select other channels."
        )

    # The header has a cell for each channel, and an empty one or none for each time column.
    steps, counts = (filterfalse(np.isnan, chosen[0].get(k, [])) for k in ("Delta_X", "Samples"))
    columns = []
    for name, values in zip(names, table.T, strict=False):
        is_time = name == "X_Value"
        rate = None if is_time else rate_of_labview_step(next(steps, 0), options.time_unit)
        count = is_time or next(counts, 0)
        if count or not np.isnan(values).all():
            columns.append(
                Column(name, values.__getitem__, rate=rate, describe=partial(describe, name))
            )
    return columns


def _check_rows(path: Path, n_rows: int, n_stated: float) -> None:
    # A few rows are a specimen of the layout, which cannot pass for the recording.
    if n_rows < min(MAX_SPECIMEN_ROWS, n_stated / 10):
        warnings.warn(f"{path} holds only {n_rows} of its {n_stated:g} samples.", stacklevel=4)
    elif n_rows < n_stated:
        raise FileProblem(f"{TRUNCATED} If it was shortened on purpose, correct its Samples.")


def read_uff(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read each time response, of data set 58 or 58b, as a channel."""
    # pyuff passes over a last data set that lacks its end.
    if not path.read_bytes().rstrip(b" \r\n\0\x1a").endswith(b"  -1"):
        raise FileProblem("is truncated: its last data set has no end. Copy it again.")
    file = require("pyuff").UFF(str(path))
    sets = [file.read_sets(int(i)) for i in np.flatnonzero(file.get_set_types() == UFF_FUNCTION)]
    sets = [
        one
        for one in sets
        if one["func_type"] == UFF_TIME_RESPONSE
        or (one["func_type"] == 0 and one["abscissa_spec_data_type"] == UFF_TIME_AXIS)
    ]
    if not sets:
        raise FileProblem("holds spectra or geometry, but no time response. Export the samples.")
    names = [one["id1"] for one in sets]
    if len(set(names)) < len(names) or "NONE" in names:
        names = [f"{one['rsp_ent_name']} {one['rsp_node']} {one['rsp_dir']:+d}" for one in sets]
    columns = []
    for name, one in zip(names, sets, strict=True):
        values = one["data"][: one["num_pts"]]  # the last line may be padded
        if len(values) < one["num_pts"]:
            raise FileProblem(TRUNCATED)
        unit = re.sub("^(?:none|time)?$", "s", one["abscissa_axis_units_lab"], flags=re.IGNORECASE)
        step = one["abscissa_inc"] * one["abscissa_spacing"]
        rate = rate_of_step(step, unit, options.time_unit, 5e-6 * step)  # it has six digits
        start = one["x"][0] * seconds_per(options.time_unit or unit)
        columns.append(Column(name, values.__getitem__, rate=rate, start=start))
        if not one["abscissa_spacing"]:
            columns.append(Column("time", one["x"][: len(values)].__getitem__, unit))
    return columns


def read_wav(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Read samples as shares of full scale."""
    file = open_files.enter_context(require("soundfile").SoundFile(path))
    size = re.search(r"^data\s*: (\d+) \(should be", file.extra_info, re.MULTILINE)
    left_open = size and any(0 < limit - int(size[1]) <= 2**16 for limit in OPEN_SIZES)
    frames64 = re.search(r"'ds64' chunk of (\d+)", file.extra_info)
    if (size and not left_open) or (frames64 and int(frames64[1]) > file.frames):
        raise FileProblem(TRUNCATED)
    samples = file.read(dtype="float32", always_2d=True)
    return [Column("", row.__getitem__, rate=Rate(file.samplerate)) for row in samples.T]


def read_parquet(path: Path, open_files: ExitStack, options: Options) -> list[Column]:
    """Where channels are selected, read only the head of the others."""
    n_rows = None if options.channels is None else HEAD.stop
    head = pl.read_parquet(path, n_rows=n_rows, glob=False)

    @cache
    def whole(name: str) -> pl.Series:
        return pl.read_parquet(path, columns=[name], glob=False).to_series()

    def load(name: str, part: slice) -> np.ndarray:
        values = (head[name] if part == HEAD or n_rows is None else whole(name))[part]
        if values.dtype == pl.String:
            return parse_stamps(values)
        values = values.cast(pl.Duration("ns")) if values.dtype == pl.Time else values
        return (values.cast(float) if values.dtype.is_decimal() else values).to_numpy()

    columns = []
    for name, dtype in head.schema.items():
        if dtype.is_temporal() or (dtype == pl.String and mentions_time(name)):
            columns.append(Column(name, partial(load, name), "s", is_time=True))
        elif dtype.is_numeric() and not (dtype.is_integer() and name.startswith("__index_level_")):
            columns.append(Column(name, partial(load, name)))
    return columns
