"""Packs: files of recordings that never change once written.

A pack holds a header, float32 samples, and an index in JSON. It has many recordings, because every
map uses up a file descriptor. Its name is unique, because other processes reopen it by name.
"""

import json
import math
import os
import re
import struct
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from sklearn.utils import Bunch

from ..._core.atomic import atomic_writer

MAX_DAYS_UNUSED = 30
SAMPLE = np.dtype(np.float32)
HEADER = struct.Struct("<QII48x")  # the index's offset, length and checksum
# Nothing else in the cache folder is ours to delete.
OWN_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16,}\.pack(?P<partial>\.\w+\.part)?")

open_packs: WeakValueDictionary[str, np.memmap] = WeakValueDictionary()


class Entry(NamedTuple):
    """Where a recording lies; `start` counts samples."""

    pack: str
    start: int
    shape: list[int]
    fs: float | None
    channel_names: list[str]

    def load(self) -> Bunch:
        """Return the recording as `read_signal` did, with its samples mapped."""
        samples = map_pack(self.pack)[self.start : self.start + math.prod(self.shape)]
        return Bunch(
            signal=samples.reshape(self.shape), fs=self.fs, channel_names=self.channel_names
        )


def map_pack(pack: str) -> np.memmap:
    """Return this process's one map of a pack."""
    if (samples := open_packs.get(pack)) is None:
        mapped = np.memmap(pack, SAMPLE, "r")
        # joblib follows an array's bases to a map, and then garbles a transposed or reversed view.
        # The trail ends at a buffer.
        samples = np.frombuffer(mapped.data, SAMPLE).view(np.memmap)
        samples.__array_finalize__(mapped)  # takes over the file's name and mode
        samples = open_packs.setdefault(pack, samples)
    return samples


def find_entries(folder: Path, series: str, keys: set[str]) -> dict[str, Entry]:
    """Return the entries that a series of packs has for `keys`, each from the newest pack."""
    found: dict[str, Entry] = {}
    for pack in sorted(folder.glob(f"{series}-*.pack"), reverse=True):
        if not (wanted := keys - found.keys()):
            break
        index = _read_index(pack)
        found |= {key: Entry(str(pack), *index[key]) for key in wanted & index.keys()}
    return found


@contextmanager
def pack_writer(folder: Path, series: str) -> Iterator[Callable[[str, Bunch], Entry]]:
    """Yield a function, safe in threads, that adds a recording to a new pack under a key."""
    folder.mkdir(parents=True, exist_ok=True)
    pack = folder / f"{series}-{time.time_ns():016x}{uuid.uuid4().hex}.pack"
    index: dict[str, tuple] = {}
    turn = threading.Lock()

    def add(key: str, recording: Bunch) -> Entry:
        signal = recording.signal
        with turn:
            start = file.tell() // SAMPLE.itemsize
            index[key] = (start, signal.shape, recording.fs, recording.channel_names)
            file.write(signal.data)
        if signal.nbytes > 2**20:
            os.fsync(file.fileno())  # the disk works now, while other threads parse
        return Entry(str(pack), *index[key])

    with atomic_writer(pack) as file:
        file.seek(HEADER.size)
        yield add
        encoded = json.dumps(index).encode()
        encoded += b" " * (-len(encoded) % SAMPLE.itemsize)  # the whole file is mapped as samples
        header = HEADER.pack(file.tell(), len(encoded), zlib.crc32(encoded))
        file.write(encoded)
        file.seek(0)
        file.write(header)
    if not index:
        pack.unlink()


def sweep(folder: Path) -> None:
    """Note that the open packs were used now, and delete those that have long been unused.

    Another process that still maps one keeps its samples: the system frees them only after that.
    """
    for pack in open_packs.copy():
        with suppress(OSError):  # the cache may be read-only, or someone else's
            os.utime(pack)
    for path in folder.glob("*.pack*"):
        if name := OWN_NAME.fullmatch(path.name):
            with suppress(OSError):
                unused = timedelta(seconds=time.time() - path.stat().st_mtime)
                if unused.days >= (1 if name["partial"] else MAX_DAYS_UNUSED):
                    path.unlink()


def _read_index(pack: Path) -> dict[str, list]:
    """Return a pack's index; an empty one if the pack is gone, truncated or damaged."""
    with suppress(OSError, ValueError, struct.error), pack.open("rb") as file:
        offset, length, checksum = HEADER.unpack(file.read(HEADER.size))
        is_whole = file.seek(-length, os.SEEK_END) == offset
        if is_whole and zlib.crc32(encoded := file.read()) == checksum:
            return json.loads(encoded)
    return {}
