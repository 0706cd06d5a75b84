"""Race the fastest peers, side by side in one process. Run it on an otherwise idle machine."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pywt
import torch
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier

import sktoolwear as sk
from benchmarks.measure import duration, megabytes, publish, seconds
from sktoolwear.datasets import load_folder, make_milling
from tests import references

SENSORS = [[0, 1, 2], [3, 4, 5], [6]]
FS = 50_000
RNG = np.random.default_rng(0)
# A race yields its task, our time, the peer's name, the peer's time and a remark.
Race = Iterator[tuple[str, float, str, float, str]]


def hi_mdtcn() -> Race:
    X, y = RNG.standard_normal((100, 50, 7, 1000), dtype=np.float32), np.arange(100) % 3
    net, plain = sk.HiMDTCNClassifier(SENSORS, max_epochs=1), references.PlainHiMDTCN(7, 3, SENSORS)
    optimizer, batch = torch.optim.Adam(plain.parameters()), torch.from_numpy(X[:20])

    def plain_step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(plain(batch), torch.from_numpy(y[:20])).backward()
        optimizer.step()

    net.fit(X[:20], y[:20])
    memory = f"{megabytes(lambda: net.fit(X, y)):.0f} MB against {megabytes(plain_step):.0f} MB"
    ours = seconds(lambda: net.fit(X, y), 3) / 5
    yield (
        "Hi-MDTCN step on (20, 50, 7, 1000), in `fit`",
        ours,
        "plain layers",
        seconds(plain_step),
        memory,
    )
    plain.eval()
    for task, n in [("Hi-MDTCN `predict`, one cut", 1), ("Hi-MDTCN `predict`, a cut of 20", 20)]:
        with torch.no_grad():
            theirs = seconds(lambda n=n: plain(batch[:n]), 2)
        yield task, seconds(lambda n=n: net.predict(X[:n]), 2) / n, "plain layers", theirs / n, ""


def preprocessing() -> Race:
    cuts = make_milling(1, 40, fs=FS, duration=4.4, random_state=0).data
    chain = sk.make_hi_mdtcn_pipeline(FS, preset="paper")[:-1]
    ours, theirs = (
        seconds(lambda: chain.fit_transform(cuts), 2),
        seconds(lambda: references.plain_chain(cuts), 2),
    )
    yield (
        "Hi-MDTCN preprocessing, a PHM2010-sized cut of 40",
        ours / 40,
        "SciPy loop",
        theirs / 40,
        "",
    )


def features() -> Race:
    import tsfel
    from tsfresh import extract_features

    X = RNG.standard_normal((20, 7, FS), dtype=np.float32)
    ours = seconds(lambda: sk.SignalFeatures(FS).fit_transform(X)) / len(X)
    task, remark = "`SignalFeatures`, a cut of 7 × 50,000", "we compute all 41 a channel"
    shared = {
        *("Mean", "Standard deviation", "Root mean square", "Min", "Max", "Peak to peak distance"),
        *("Mean absolute deviation", "Skewness", "Kurtosis", "Zero crossing rate"),
        *("Spectral centroid", "Spectral spread", "Spectral skewness", "Spectral kurtosis"),
        *("Spectral entropy", "Median frequency", "Spectral roll-off"),
    }
    settings = {
        domain: {name: entry for name, entry in entries.items() if name in shared}
        for domain, entries in tsfel.get_features_by_domain().items()
    }
    tables = [pd.DataFrame(cut.T) for cut in X]
    theirs = min(
        seconds(
            lambda n=n: tsfel.time_series_features_extractor(
                settings, tables, fs=FS, verbose=0, n_jobs=n
            )
        )
        for n in (None, 2)
    )
    yield task, ours, "TSFEL, 17 shared features", theirs / len(X), remark
    plain = [
        "mean",
        "standard_deviation",
        "root_mean_square",
        "minimum",
        "maximum",
        "skewness",
        "kurtosis",
    ]
    settings = dict.fromkeys([*plain, "absolute_maximum"]) | {
        "number_crossing_m": [{"m": 0}],
        "fft_aggregated": [{"aggtype": a} for a in ("centroid", "variance", "skew", "kurtosis")],
        "spkt_welch_density": [{"coeff": 2}],
    }
    long = pd.concat([table.add_prefix("c").assign(id=i) for i, table in enumerate(tables)])
    theirs = min(
        seconds(
            lambda n=n: extract_features(
                long, settings, column_id="id", n_jobs=n, disable_progressbar=True
            )
        )
        for n in (0, 2)
    )
    yield task, ours, "tsfresh, 14 shared features", theirs / len(X), remark


def scalogram() -> Race:
    for n_times in (2240, 50_000, 50_021, 1_000_000):
        yield from scalogram_of(RNG.standard_normal(n_times, dtype=np.float32))


def scalogram_of(x: np.ndarray) -> Race:
    import fcwt

    step = sk.CWTScalogram(FS, output="amplitude").fit([x])
    hertz, edges = step.frequencies_, np.linspace(0, len(x), 224, endpoint=False).astype(int)
    remark = f"{megabytes(lambda: step.transform([x])):.0f} MB"
    ours = seconds(lambda: step.transform([x]))

    def pooled(transform: Callable[[], np.ndarray]) -> float:
        return seconds(lambda: np.add.reduceat(np.abs(transform()) ** 2, edges, axis=1), 1)

    if len(x) < 10**6:
        exact = references.exact_scalogram(x, FS, hertz)
        error = np.linalg.norm(step.transform([x])[0, 0] - exact) / np.linalg.norm(exact)
        remark += f"; error {error:.1%}"
    task = f"224 × 224 scalogram of {len(x):,} samples"
    theirs = min(
        pooled(lambda n=n: fcwt.cwt(x, FS, hertz[-1], hertz[0], 224, nthreads=n)[1]) for n in (1, 2)
    )
    yield task, ours, "fCWT", theirs, remark
    if len(x) == 50_000:
        yield (
            task,
            ours,
            "PyWavelets",
            pooled(lambda: pywt.cwt(x, FS / hertz, step.wavelet, method="fft")[0]),
            "",
        )


def selector() -> Race:
    from sklearn_genetic import GAFeatureSelectionCV

    X, y = make_classification(
        2400,
        256,
        n_informative=12,
        n_redundant=0,
        n_classes=4,
        n_clusters_per_class=1,
        shuffle=False,
        random_state=0,
    )
    train = np.arange(2400) % 6 == 0

    def accuracy(kept: np.ndarray) -> str:
        ridge = RidgeClassifier().fit(X[train][:, kept], y[train])
        return f"{ridge.score(X[~train][:, kept], y[~train]):.0%}"

    settings = {"population_size": 50, "crossover_probability": 0.5, "mutation_probability": 0.2}
    peer = GAFeatureSelectionCV(RidgeClassifier(), cv=5, generations=8, verbose=False, **settings)
    theirs = seconds(lambda: peer.fit(X[train], y[train]))
    for fitness, estimator in [("default fitness", None), ("RidgeClassifier", RidgeClassifier())]:
        own = sk.GAFeatureSelector(estimator, random_state=0, **settings)
        ours = seconds(lambda own=own: own.fit(X[train], y[train]))
        scores = map(accuracy, (own.support_, peer.support_, np.arange(12)))
        remark = "{} on new rows, against {}; the true features {}".format(*scores)
        yield f"selection from 400 × 256, {fitness}", ours, "sklearn-genetic-opt", theirs, remark


def vgg16() -> Race:
    images = RNG.random((8, 3, 224, 224), dtype=np.float32)
    step = sk.VGG16Features().fit(images)
    plain = references.plain_vgg16(step.weights_).requires_grad_(False)
    ours, theirs = (
        seconds(lambda: step.transform(images), 3),
        seconds(lambda: plain(torch.from_numpy(images)), 3),
    )
    yield "VGG16, an image of 8", ours / 8, "eager PyTorch", theirs / 8, ""


def text() -> Race:
    with tempfile.TemporaryDirectory() as folder:
        cut = make_milling(1, 1, fs=FS, duration=4.4, random_state=0).data[0]
        files = [Path(folder, f"{number}.csv") for number in range(20)]
        np.savetxt(files[0], cut.T, "%.3f", ",")
        for file in files[1:]:
            file.write_bytes(files[0].read_bytes())

        def parse() -> None:
            os.environ["SKTOOLWEAR_CACHE"] = tempfile.mkdtemp(dir=folder)
            load_folder(folder, fs=FS)

        theirs = (
            seconds(lambda: [pd.read_csv(file, header=None).to_numpy() for file in files], 3) / 20
        )
        ours = seconds(lambda: [sk.io.read_signal(file) for file in files], 2) / 20
        yield "`read_signal`, 220,000 × 7 as text", ours, f"pandas {pd.__version__}", theirs, ""
        ours = seconds(parse, 2) / 20
        remark = f"{duration(seconds(lambda: load_folder(folder, fs=FS)) / 20)} a file once cached"
        yield "`load_folder`, a file of 20", ours, f"pandas {pd.__version__}", theirs, remark


def table(races: list[Callable[[], Race]]) -> pd.DataFrame:
    rows = []
    for race in races:
        for task, ours, peer, theirs, remark in race():
            rows.append(
                [task, duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}×", remark]
            )
            print(*rows[-1], sep=" | ", flush=True)
    return pd.DataFrame(rows, columns=["task", "ours", "peer", "its time", "speed-up", "remark"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    publish("peers", table([hi_mdtcn, preprocessing, features, scalogram, selector, vgg16, text]))
