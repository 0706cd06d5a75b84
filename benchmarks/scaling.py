"""Time each job at a small, a usual and ten times the usual size, or just those that are named."""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import sktoolwear as sk
from benchmarks.measure import duration, megabytes, publish, seconds
from sktoolwear import evaluation
from sktoolwear.datasets import load_folder, make_milling, slice_recordings

FS, LIMIT = 50_000, 0.3
RNG = np.random.default_rng(0)
Job = Callable[[], object]


def lives(n_rows: int, n_cuts: int = 100) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of 150 features that grow with wear, and the wear."""
    tool, age = np.divmod(np.arange(n_rows), n_cuts)
    wear = (age + 1) / n_cuts / 3 * RNG.lognormal(0, 0.2, tool[-1] + 1)[tool]
    features = (1 + np.outer(wear, np.linspace(0, 3, 150))) * RNG.lognormal(0, 0.03, (n_rows, 150))
    names = [f"ch{channel}_f{number}" for channel in range(10) for number in range(15)]
    return pd.DataFrame(features, columns=names).assign(tool=tool, age=age + 1), wear


@cache
def tracker(n_cuts: int = 100) -> Any:
    return sk.WearTracker(random_state=0).fit(*lives(4 * n_cuts, n_cuts))


@cache
def milling(n_cuts: int) -> Any:
    """Return cuts of 7 × 50,000 samples, by four tools."""
    return make_milling(4, n_cuts // 4, fs=FS, duration=1.0, random_state=0)


def fit_life(n_rows: int) -> Job:
    frame, _ = lives(n_rows)
    return partial(sk.LifeTracker().fit, frame, (frame["age"] == 100) & (frame["tool"] % 4 > 0))


def in_service(age: int) -> tuple[Any, Iterator[dict]]:
    """Return a monitor whose tool is in mid-life, and that tool's later cuts."""
    followed = sk.ToolMonitor(tracker(2 * age), LIMIT)
    cuts = iter(lives(2 * age, 2 * age)[0].to_dict("records"))
    for cut in islice(cuts, age):
        followed.update(**cut)
    return followed, cuts


def update(age: int) -> Job:
    followed, cuts = in_service(age)
    return lambda: followed.update(**next(cuts))


def restart(age: int) -> Job:
    (followed, cuts), path = in_service(age), Path(tempfile.mkdtemp(), "monitor.skops")
    cut = next(cuts)
    return lambda: (sk.io.save_model(followed, path), sk.io.load_model(path).update(**cut))


def stream(block: int) -> Job:
    fitted = sk.CutStream(FS).fit(np.hstack(milling(40).data[:3]))
    blocks = np.array_split(np.hstack(milling(40).data[:10]), 10 * FS // block, axis=1)
    return lambda: list(map(fitted.feed, blocks))


def policy(n_tools: int) -> Job:
    tool, age = np.divmod(np.arange(20 * n_tools), 20)
    wear = age / 50 * RNG.lognormal(0, 0.2, n_tools)[tool]
    return partial(evaluation.policy_cost, wear, wear > 0.25, tool, age + 1, LIMIT)


def importance(n_cuts: int) -> Job:
    cuts, model = milling(n_cuts), sk.make_svm_pipeline(FS)
    labels = cuts.frame["age"] > n_cuts / 8
    return partial(evaluation.channel_importance, model, cuts.frame, labels, cuts.groups, cv=2)


def fit_recipe(n_cuts: int, make: Callable = sk.make_svm_pipeline, **changes: Any) -> Job:
    # The classes overlap, so nearly every cut is a support vector: the worst case for an SVM.
    y = RNG.integers(3, size=n_cuts)
    X = RNG.standard_normal((n_cuts, 3, 2000), np.float32) * np.float32(1 + y / 50)[:, None, None]
    return partial(make(2000).set_params(**changes).fit, X, y)


def scalograms(n_channels: int, spread: int) -> Job:
    cuts = [RNG.standard_normal((n_channels, FS + spread * i), np.float32) for i in range(-4, 4)]
    return partial(sk.CWTScalogram(FS).fit(cuts).transform, cuts)


def text_file(n_rows: int, n_copies: int = 1) -> Path:
    path = Path(tempfile.mkdtemp(), "0.csv")
    np.savetxt(path, RNG.standard_normal((n_rows, 7)), "%.3f", ",")
    for number in range(1, n_copies):
        path.with_stem(str(number)).write_bytes(path.read_bytes())
    return path


def load(n_files: int, cached: bool) -> Job:
    folder = text_file(22_000, n_files).parent

    def call() -> object:
        os.environ["SKTOOLWEAR_CACHE"] = f"{folder}-cache" if cached else tempfile.mkdtemp()
        return load_folder(folder, fs=FS)

    call()
    return call


def on_cuts(step: Any) -> Callable[[int], Job]:
    return lambda n: partial(step.fit_transform, milling(n).frame)


ROWS, CUTS, AGES, SAMPLES = (
    (400, 2000, 20_000),
    (8, 40, 400),
    (200, 1000, 5000),
    (2200, 220_000, 2_200_000),
)
MANY = 200, 2000, 20_000
JOBS: dict[str, tuple[Callable[[int], Job], tuple[int, ...], str]] = {
    "`read_signal`, text": (lambda n: partial(sk.io.read_signal, text_file(n)), SAMPLES, "rows"),
    f"pandas {pd.__version__}, the same files": (
        lambda n: partial(pd.read_csv, text_file(n), header=None),
        SAMPLES,
        "rows",
    ),
    "`load_folder`, 22,000 rows a file": (partial(load, cached=False), CUTS, "files"),
    "the same, cached": (partial(load, cached=True), CUTS, "files"),
    "`slice_recordings`": (lambda n: partial(slice_recordings, milling(n), 0.1), CUTS, "cuts"),
    "`CutInspector`": (on_cuts(sk.CutInspector(FS)), CUTS, "cuts"),
    "`SignalFeatures` with `rpm`": (on_cuts(sk.SignalFeatures(FS, rpm=10_400)), CUTS, "cuts"),
    "`OrderScalogram`": (on_cuts(sk.OrderScalogram(FS, 10_400)), CUTS, "cuts"),
    "`CWTScalogram`, 8 cuts of one length": (partial(scalograms, spread=0), (1, 3, 7), "channels"),
    "the same, of 8 lengths": (partial(scalograms, spread=431), (1, 3, 7), "channels"),
    "`channel_importance`, SVM, 2 folds": (importance, CUTS, "cuts"),
    "SVM recipe, `fit`": (fit_recipe, MANY, "short cuts"),
    "the same, ending in `LogisticRegression`": (
        partial(fit_recipe, model=LogisticRegression()),
        MANY,
        "short cuts",
    ),
    "`WearTracker.fit`": (lambda n: partial(sk.WearTracker().fit, *lives(n)), ROWS, "rows"),
    "`LifeTracker.fit`": (fit_life, ROWS, "rows"),
    "`wear_report`": (
        lambda n: partial(sk.wear_report, tracker(), lives(n)[0], LIMIT),
        (100, 10_000, 100_000),
        "rows",
    ),
    "`backtest`, 20 cuts a tool": (
        lambda n: partial(
            evaluation.backtest, sk.WearTracker(), *lives(20 * n, 20), LIMIT, n_jobs=2
        ),
        (3, 8, 80),
        "tools",
    ),
    "`policy_cost`": (policy, (10, 1000, 10_000), "tools"),
    "`ToolMonitor.update`, beside the features": (update, AGES, "cuts old"),
    "a monitor saved, loaded and updated": (restart, AGES, "cuts old"),
    "`CutStream`, 10 s of signal": (stream, (100, 5000, 50_000), "samples a block"),
}


def row(name: str) -> list[str]:
    make, sizes, unit = JOBS[name]
    times, memory = [duration(seconds(make(size), 0.4)) for size in sizes[:-1]], []
    largest = make(sizes[-1])
    # The first call's memory is watched. It serves as the time too only where it is long.
    first = seconds(lambda: memory.append(megabytes(largest)), 0)
    times.append(duration(first if first > 5 else seconds(largest, 0.4)))
    cells = [name, f"{'; '.join(f'{n:,}' for n in sizes)} {unit}", *times, f"{memory[0]:.0f} MB"]
    print(*cells, sep=" | ", flush=True)
    return cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        rows = [row(name) for name in JOBS if any(word in name for word in sys.argv[1:] or [""])]
    if len(rows) == len(JOBS):
        columns = ["job", "sizes", "small", "usual", "large", "its memory"]
        publish("scaling", pd.DataFrame(rows, columns=columns))
