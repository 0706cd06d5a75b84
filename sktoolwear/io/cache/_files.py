"""Parse each file once: what identifies a file, and which files a load must parse or copy."""

import hashlib
import json
import math
import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pooch
from sklearn.utils import Bunch
from tqdm.auto import tqdm

from ... import __version__
from ..._core.resources import map_threads
from .._signal import read_signal
from ._packs import Entry, find_entries, pack_writer, sweep
from ._workers import send_by_reference

# Raise this whenever read_signal's result for some file changes, or the layout of a pack.
READER_REVISION = 3
MAX_OPEN_PACKS = 32
N_ATTEMPTS = 3


def cache_folder() -> Path:
    """Return where downloads and parsed recordings are kept."""
    return Path(os.environ.get("SKTOOLWEAR_CACHE") or pooch.os_cache("sktoolwear")).resolve()


def read_cached(
    root: Path, files: list[Path], progress: bool, **options: Any
) -> tuple[dict[Path, Bunch], dict[Path, str]]:
    """Return `read_signal`'s result for each readable file, and what is wrong with the others."""
    send_by_reference()
    folder = cache_folder()
    series = _series(root, options)
    keys = {file: _key(root, file) for file in files}
    entries = find_entries(folder, series, set(keys.values()))
    kept = _packs_to_keep(entries.values(), adding=len(entries) < len(keys))
    recordings = {}
    for file, key in keys.items():
        if key in entries and entries[key].pack in kept:
            with suppress(OSError):  # the pack was deleted since its index was read
                recordings[file] = entries[key].load()

    def copy_or_parse(file: Path) -> tuple[str, Bunch]:
        with suppress(KeyError, OSError):
            return keys[file], entries[keys[file]].load()
        return _parse(root, file, keys[file], options)

    def store(file: Path) -> Entry | str:
        """Write a recording as soon as it is parsed, so that few are in memory at once."""
        try:
            key, recording = copy_or_parse(file)
        except (ValueError, OSError) as error:
            return str(error)
        finally:
            bar.update()
        return add(key, recording)

    problems = {}
    if missing := [file for file in keys if file not in recordings]:
        bar = tqdm(total=len(missing), unit="file", disable=not progress or None)
        with bar, pack_writer(folder, series) as add:
            outcomes = map_threads(store, missing)
        for file, outcome in zip(missing, outcomes, strict=True):
            if isinstance(outcome, Entry):
                recordings[file] = outcome.load()
            else:
                problems[file] = outcome
    sweep(folder)
    return {file: recordings[file] for file in keys if file in recordings}, problems


def _series(root: Path, options: dict[str, Any]) -> str:
    """Name the packs of one folder, read in one way. Renaming the folder keeps the name."""
    root = root.resolve()
    # An inode is unique only on its volume, whose device number may change with every restart.
    volume = next(filter(os.path.ismount, [root, *root.parents]), root)
    identity = [__version__, READER_REVISION, volume, root.stat().st_ino or root]
    text = json.dumps([identity, _normalised(sorted(options.items()))], default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _normalised(value: Any) -> Any:
    """Return one form for all the ways to write an option."""
    if isinstance(value, str):
        return value, getattr(value, "source", value)  # a ChannelName may select by either
    if np.iterable(value):
        return list(map(_normalised, value))
    return float(value) if isinstance(value, Real) else value


def _key(root: Path, file: Path) -> str:
    """Identify a file's content within its series. Some file systems give every file inode 0."""
    stat = file.stat()
    inode = stat.st_ino or file.resolve()
    name = "/".join(file.parts[len(root.parts) :])  # relative_to is slow
    return f"{name} {inode} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _packs_to_keep(entries: Iterable[Entry], adding: bool) -> set[str]:
    """Return the packs to map. Of too many, the small ones are left to be merged into a new one."""
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[entry.pack] += math.prod(entry.shape)
    too_many = len(sizes) + adding > MAX_OPEN_PACKS
    return {pack for pack, _ in sizes.most_common(MAX_OPEN_PACKS // 2 if too_many else None)}


def _parse(root: Path, file: Path, key: str, options: dict[str, Any]) -> tuple[str, Bunch]:
    """Return a file's recording, and the key that it had all the while it was read."""
    for _ in range(N_ATTEMPTS):
        _let_clock_tick(file)
        recording = read_signal(file, **options)
        before = key
        key = _key(root, file)
        if key == before:
            break
    else:
        raise ValueError(f"{file} keeps changing while it is read. Load it once it is complete.")
    if not np.isfinite(recording.signal).all():
        raise ValueError(f"{file} holds NaN or infinity. Repair it, or select other channels.")
    return key, recording


def _let_clock_tick(file: Path) -> None:
    """Wait until a further change would give the file another time, and so another key."""
    stat = file.stat()
    changed = max(stat.st_mtime, stat.st_ctime)
    tick = 2 if changed.is_integer() else 0.02  # FAT counts in twos of seconds
    if -tick < (age := time.time() - changed) < tick:
        time.sleep(tick - age)
