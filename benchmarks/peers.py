"""Race the fastest peers, side by side in one process. Run it on an otherwise idle machine."""

import warnings
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier

import sktoolwear as sk
from benchmarks.measure import duration, megabytes, publish, seconds
from sktoolwear.datasets import make_milling
from tests import references

SENSORS = [[0, 1, 2], [3, 4, 5], [6]]
FS = 50_000
RNG = np.random.default_rng(0)
# A race yields its task, our time, the peer's name, the peer's time and a remark.
Race = Iterator[tuple[str, float, str, float, str]]


def hi_mdtcn_step() -> Race:
    X, y = RNG.standard_normal((100, 50, 7, 1000), dtype=np.float32), np.arange(100) % 3
    net, plain = sk.HiMDTCNClassifier(SENSORS, max_epochs=4), plain_hi_mdtcn()
    optimizer = torch.optim.Adam(plain.parameters(), fused=True)
    batch, labels = torch.from_numpy(X[:20]), torch.from_numpy(y[:20])

    def step(module: Callable) -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module(batch), labels).backward()
        optimizer.step()

    memory = [megabytes(lambda: net.fit(X, y)), megabytes(lambda: step(plain))]
    remark = "{:.0f} MB against eager PyTorch's {:.0f} MB".format(*memory)
    step(compiled := torch.compile(plain))
    peers = {"the plain layers": plain, "the plain layers, `torch.compile`": compiled}
    theirs, peer = min((seconds(lambda m=m: step(m), 6), name) for name, m in peers.items())
    ours = seconds(lambda: net.fit(X, y), 6) / 20
    yield "Hi-MDTCN step on (20, 50, 7, 1000), in `fit`", ours, peer, theirs, remark


def hi_mdtcn_answer() -> Race:
    X = RNG.standard_normal((20, 50, 7, 1000), dtype=np.float32)
    net = sk.HiMDTCNClassifier(SENSORS, max_epochs=1).fit(X, np.arange(20) % 3)
    for task, n in [("Hi-MDTCN `predict`, one cut", 1), ("Hi-MDTCN `predict`, a cut of 20", 20)]:
        ours = seconds(lambda n=n: net.predict(X[:n]), 2) / n
        theirs, exported = (in_onnx(module, X[:n]) for module in (plain_hi_mdtcn(), net.module_))
        remark = f"ours, exported: {duration(exported)}"
        yield task, ours, "the plain layers, ONNX Runtime", theirs, remark


def plain_hi_mdtcn() -> torch.nn.Module:
    return references.PlainHiMDTCN(7, 3, SENSORS, branch_dropout=0)


def in_onnx(module: torch.nn.Module, X: np.ndarray) -> float:
    """Return the time of a cut, alone or in the batch, whichever is less."""
    import onnxruntime

    example, free = (torch.zeros(2, *X.shape[1:]),), [{0: "batch"}]
    program = torch.onnx.export(
        module.eval(), example, input_names=["X"], dynamic_shapes=free, verbose=False
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    return min(seconds(lambda x=x: session.run(None, {"X": x}), 1) / len(x) for x in (X[:1], X))


def preprocessing() -> Race:
    cuts = make_milling(1, 40, fs=FS, duration=4.4, random_state=0).data
    chain = sk.make_hi_mdtcn_pipeline(FS, preset="paper").set_params(inspect="passthrough")[:-1]
    ours = seconds(lambda: chain.fit_transform(cuts), 2) / 40
    theirs = min(seconds(lambda n=n: references.plain_chain(cuts, n), 2) for n in (1, 2)) / 40
    yield "Hi-MDTCN preprocessing, a PHM2010-sized cut of 40", ours, "SciPy", theirs, ""


def features() -> Race:
    import tsfel

    X = RNG.standard_normal((20, 7, FS), dtype=np.float32)
    ours = seconds(lambda: sk.SignalFeatures(FS).fit_transform(X)) / len(X)
    n_columns = sk.SignalFeatures(FS).fit_transform(X[:1, :1]).shape[1]
    task, remark = "`SignalFeatures`, a cut of 7 × 50,000", f"we compute all {n_columns} a channel"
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


def scalogram() -> Race:
    for n_times in (2240, 50_000, 1_000_000):
        yield from scalogram_of(RNG.standard_normal(n_times, dtype=np.float32))


def scalogram_of(x: np.ndarray) -> Race:
    import fcwt

    step, shorter = sk.CWTScalogram(FS, output="amplitude").fit([x]), count(1)
    hertz = step.frequencies_
    remark = f"{duration(seconds(lambda: step.transform([x])))} where the length repeats"
    # Each call has another length than the last, and so builds its filters, as fCWT does.
    ours = seconds(lambda: step.transform([x[next(shorter) % 16 :]]))
    if len(x) < 10**6:
        exact = references.exact_scalogram(x, FS, hertz)
        error = np.linalg.norm(step.transform([x])[0, 0] - exact) / np.linalg.norm(exact)
        remark += f"; error {error:.1%}"
    theirs = min(
        seconds(lambda n=n: fcwt.cwt(x, FS, hertz[-1], hertz[0], 224, nthreads=n), 1)
        for n in (1, 2)
    )
    yield f"224 × 224 scalogram of {len(x):,} samples", ours, "fCWT", theirs, remark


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
    own = sk.GAFeatureSelector(RidgeClassifier(), random_state=0, **settings)
    ours, theirs = (
        min(
            seconds(lambda m=m, n=n: m.set_params(n_jobs=n).fit(X[train], y[train])) for n in (1, 2)
        )
        for m in (own, peer)
    )
    remark = (
        f"{accuracy(own.support_)} on new rows, against {accuracy(peer.support_)}, one run each"
    )
    task = "selection from 400 × 256, scoring `RidgeClassifier`"
    yield task, ours, "sklearn-genetic-opt", theirs, remark


def vgg16() -> Race:
    images = RNG.random((8, 3, 224, 224), dtype=np.float32)
    step, order = sk.VGG16Features().fit(images), {"memory_format": torch.channels_last}
    plain = references.plain_vgg16(step.weights_).requires_grad_(False).to(**order)
    batch = torch.from_numpy(images).to(**order)
    theirs = min(seconds(lambda n=n: list(map(plain, batch.split(n))), 3) for n in (2, 8))
    ours = seconds(lambda: step.transform(images), 3)
    yield "VGG16, an image of 8", ours / 8, "the plain layers, channels last", theirs / 8, ""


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
    races = [hi_mdtcn_step, hi_mdtcn_answer, preprocessing, features, scalogram, selector, vgg16]
    publish("peers", table(races))
