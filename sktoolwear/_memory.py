"""Refuse a job that would run out of memory, before the system kills the process for it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# Smaller jobs are not worth the look.
LEAST_CHECKED_BYTES = 2**27
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Linux's control groups, versions 2 and 1: the file of the limit, and the statistics of what is in
# use and cannot be dropped. Mapped files can.
COUNTERS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def check_fits_in_memory(n_values: int, what: str) -> None:
    """Refuse `n_values` of float32 that the machine, or its container, cannot hold."""
    if (n_bytes := 4 * n_values) <= LEAST_CHECKED_BYTES:
        return
    if n_bytes > (available := min([psutil.virtual_memory().available, *_room_in_groups()])):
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
        (limit, used), own = COUNTERS[controller], Path(name.lstrip("/"))
        for group in (GROUPS / controller / part for part in [own, *own.parents]):
            with suppress(OSError, ValueError):  # a container hides the group, or it says "max"
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int((group / limit).read_text()) - sum(int(stats.get(s, 0)) for s in used)
