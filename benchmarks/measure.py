"""Time a call, measure its memory, and put a table into the docs."""

import ctypes
import gc
import re
import statistics
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from sktoolwear.evaluation._resampling import mean_with_interval

ROOT = Path(__file__).parent.parent


def seconds(call: Callable[[], object], budget: float = 0.6) -> float:
    """Return the median time of a call. One that outlasts `budget` runs once; others warm up."""
    times = []
    while not times or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def megabytes(call: Callable[[], object]) -> float:
    """Return the most memory that a call allocates at once. Mapped files do not count (Linux)."""

    def allocated() -> int:
        info = process.memory_info()
        return info.rss - info.shared

    def watch() -> None:
        while not done.wait(0.005):
            samples.append(allocated())

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    samples = [allocated()]
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = call()
        samples.append(allocated())
        del result
    finally:
        done.set()
        watcher.join()
    return (max(samples) - samples[0]) / 1e6


def duration(value: float) -> str:
    scaled, unit = (value, "s") if value >= 1 else (1000 * value, "ms")
    return f"{scaled:.0f} {unit}" if scaled >= 10 else f"{scaled:.2g} {unit}"


def with_interval(values: Any, groups: Any, digits: int) -> str:
    mean, low, high = mean_with_interval(np.asarray(values), pd.factorize(np.asarray(groups))[0])
    return f"{mean:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})".replace("-", "−")


def _marked(name: str) -> re.Pattern:
    return re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)


def published(name: str) -> pd.DataFrame:
    """Return the table that the docs mark with this name, indexed by its first column."""
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    lines = re.findall(r"^\|(.*)\|$", _marked(name).search(pages)[0], re.MULTILINE)
    header, _, *rows = ([cell.strip() or None for cell in line.split("|")] for line in lines)
    return pd.DataFrame(rows, columns=header).set_index(header[0])


def publish(name: str, table: pd.DataFrame) -> None:
    """Print a table, and replace the one that the docs mark with its name."""
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    text = "".join("| " + " | ".join(map(str, row)) + " |\n" for row in rows)
    print(text, flush=True)
    for page in (ROOT / "docs").glob("*.md"):
        before = page.read_text(encoding="utf-8")
        after = _marked(name).sub(lambda match: f"{match[1]}\n{text}\n{match[2]}", before)
        if after != before:
            page.write_text(after, encoding="utf-8")
