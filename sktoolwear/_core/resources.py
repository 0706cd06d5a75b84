"""Stay within the memory and the cores that this process may use."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib
import psutil

# Smaller jobs are not worth the look.
LEAST_CHECKED_BYTES = 2**27
OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
# Linux's control groups, versions 2 and 1: the file of the limit, and the statistics of what is in
# use and cannot be dropped. Mapped files can.
COUNTERS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def check_fits_in_memory(n_values: int, what: str) -> None:
    """Refuse `n_values` of float32 that the machine, or its container, cannot hold."""
    n_bytes = 4 * n_values
    if n_bytes <= LEAST_CHECKED_BYTES:
        return
    available = min([psutil.virtual_memory().available, *_room_in_groups()])
    if n_bytes > available:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is "
            "free. Pass fewer cuts at a time, shorten them with CutSegmenter(duration=...), or "
            "ask for a smaller output."
        )


def _room_in_groups() -> Iterator[int]:
    """Yield the bytes left under each limit of this process's control group and its parents."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in COUNTERS:
            continue
        (limit, used) = COUNTERS[controller]
        own = Path(name.lstrip("/"))
        for group in (GROUPS / controller / part for part in [own, *own.parents]):
            with suppress(OSError, ValueError):  # a container hides the group, or it says "max"
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int((group / limit).read_text()) - sum(int(stats.get(s, 0)) for s in used)


def map_threads(function: Callable, items: Iterable, *, threaded: bool = True) -> list:
    """Map in threads, within the limit that joblib and Dask set for their workers."""
    items = list(items)
    limit = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or _cpu_count())
    nested = threading.current_thread().name.startswith(__name__)
    if min(limit, len(items)) <= 1 or nested or not threaded:
        return list(map(function, items))
    return list(_pool(limit, os.getpid()).map(function, items))


@cache
def _pool(n_threads: int, process_id: int) -> ThreadPoolExecutor:
    """Keep threads between calls, but not across a fork, which they do not survive."""
    return ThreadPoolExecutor(n_threads, thread_name_prefix=__name__)


_cpu_count = cache(joblib.cpu_count)
