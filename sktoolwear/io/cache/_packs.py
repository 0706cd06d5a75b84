"""Packs: files of recordings that never change, and are never deleted while in use.

A pack holds a header, float32 samples, and an index in JSON. It has many recordings, because every
map uses up a file descriptor. Its name is unique, because other processes reopen it by name.
"""

import json
import os
import re
import struct
import sys
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from sklearn.utils import Bunch

from ..._core.atomic import atomic_writer

if sys.platform != "win32":
    import fcntl

DAY = 86_400
MAX_DAYS_UNUSED = 30
HEADER = struct.Struct("<QII48x")  # the index's offset, length and checksum
# Nothing else in the cache folder is ours to delete. Version 0.1.0 called its packs .f32.
OWN_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16,}\.(pack|f32)(?P<partial>\.\w+\.part)?")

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
        samples = map_pack(self.pack)[self.start : self.start + self.shape[0] * self.shape[1]]
        return Bunch(
            signal=samples.reshape(self.shape), fs=self.fs, channel_names=self.channel_names
        )


def map_pack(pack: str) -> np.memmap:
    """Return this process's one map of a pack, which is safe from `sweep` while the map lives."""
    if (samples := open_packs.get(pack)) is None:
        with Path(pack).open("rb") as file:
            _hold(file)  # the map keeps a duplicate of the descriptor, and with it the lock
            Path(pack).stat()  # raises if a sweep got the lock first
            samples = open_packs.setdefault(pack, np.memmap(file, np.float32, "r"))
    return samples


def find_entries(folder: Path, series: str, keys: set[str]) -> dict[str, Entry]:
    """Return the entries that a series of packs has for `keys`, each from the newest pack."""
    found: dict[str, Entry] = {}
    for pack in sorted(folder.glob(f"{series}-*.pack"), reverse=True):
        if len(found) == len(keys):
            break
        for key, place in _read_index(pack).items():
            if key in keys and key not in found:
                found[key] = Entry(str(pack), *place)
    return found


@contextmanager
def pack_writer(folder: Path, series: str) -> Iterator[Callable[[str, Bunch], Entry]]:
    """Yield a function, safe in threads, that adds a recording to a new pack under a key."""
    folder.mkdir(parents=True, exist_ok=True)
    pack = folder / f"{series}-{time.time_ns():016x}{uuid.uuid4().hex[:16]}.pack"
    index: dict[str, tuple] = {}
    turn = threading.Lock()

    def add(key: str, recording: Bunch) -> Entry:
        signal = recording.signal
        with turn:
            index[key] = (file.tell() // 4, signal.shape, recording.fs, recording.channel_names)
            file.write(signal.data)
        if signal.nbytes > 2**20:
            os.fsync(file.fileno())  # the disk works now, while other threads parse
        return Entry(str(pack), *index[key])

    with atomic_writer(pack) as file:
        _hold(file)
        file.seek(HEADER.size)
        yield add
        encoded = json.dumps(index).encode()
        encoded += b" " * (-len(encoded) % 4)
        header = HEADER.pack(file.tell(), len(encoded), zlib.crc32(encoded))
        file.write(encoded)
        file.seek(0)
        file.write(header)
    if not index:
        pack.unlink()


def sweep(folder: Path, used: set[str]) -> None:
    """Note that the packs `used` were used now, and delete those that have long been unused."""
    for pack in used:
        with suppress(OSError):  # the cache may be read-only, or someone else's
            os.utime(pack)
    now = time.time()
    with suppress(OSError), os.scandir(folder) as items:
        for item in items:
            if name := OWN_NAME.fullmatch(item.name):
                days = 1 if name["partial"] else MAX_DAYS_UNUSED
                with suppress(OSError):
                    if now - item.stat().st_mtime > days * DAY:
                        _delete_unless_held(Path(item))


def _read_index(pack: Path) -> dict[str, list]:
    """Return a pack's index; an empty one if the pack is gone, truncated or damaged."""
    with suppress(OSError, ValueError, struct.error), pack.open("rb") as file:
        offset, length, checksum = HEADER.unpack(file.read(HEADER.size))
        if file.seek(-length, os.SEEK_END) != offset:
            return {}
        if zlib.crc32(encoded := file.read()) == checksum:
            return json.loads(encoded)
    return {}


def _hold(file: IO[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # where there are no locks, a sweep gets none either
            fcntl.flock(file, fcntl.LOCK_SH)


def _delete_unless_held(path: Path) -> None:
    if sys.platform == "win32":
        path.unlink()  # Windows itself refuses while the file is open or mapped
    else:
        with path.open("r+b") as file:  # NFS locks exclusively only for a writer
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
