"""Time every public estimator and recipe, from one short cut to ten times the usual size.

Name some of "steps", "models" and "recipes" to run only those tables. The docs show the last.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from scipy import ndimage, signal
from sklearn.model_selection import GroupKFold, cross_val_score

import sktoolwear as sk
from benchmarks.measure import duration, megabytes, publish, seconds
from sktoolwear.datasets import make_milling

FS, N_TIMES = 50_000, 220_000
RECIPES = ["svm", "random_forest", "hi_mdtcn", "resnet", "vgg_bilstm_ga", "wear_tracker"]
RNG = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return RNG.random(shape, dtype=np.float32)


def cell(call: Callable[[], object], budget: float = 0.25) -> str:
    return duration(seconds(call, budget))


def steps() -> pd.DataFrame:
    cuts = make_milling(1, 40, fs=FS, duration=N_TIMES / FS, random_state=0).data
    inputs = {
        "1 short cut": (FS, cuts[:1, :, 100_000:102_000].copy()),
        "4 PHM2010 cuts": (FS, cuts[:4]),
        "40 such cuts": (FS, cuts),
        "4 ragged cuts": (FS, [cut[:, : N_TIMES - 9973 * i] for i, cut in enumerate(cuts[:4])]),
        "4 × 1 s at 1 MHz": (10**6, noise(4, 1, 10**6)),
    }
    sos = signal.butter(4, 1600, fs=FS, output="sos")
    entries: dict[str, tuple[Callable, Callable | None]] = {
        "CutSegmenter": (sk.CutSegmenter, None),
        "ButterworthFilter": (
            lambda fs: sk.ButterworthFilter(fs, 1600),
            lambda X: signal.sosfiltfilt(sos, X),
        ),
        "Resampler": (
            lambda fs: sk.Resampler(fs, 0.4 * fs),
            lambda X: signal.resample_poly(X, 2, 5, axis=-1),
        ),
        "OutlierClipper": (
            lambda fs: sk.OutlierClipper(),
            lambda X: ndimage.median_filter(X, (1, 1, 5)),
        ),
        "ChannelScaler": (
            lambda fs: sk.ChannelScaler(),
            lambda X: (X - X.mean((0, 2), keepdims=True)) / X.std((0, 2), keepdims=True),
        ),
        "Windower": (
            lambda fs: sk.Windower(1000),
            lambda X: X.reshape(len(X), 7, -1, 1000).swapaxes(1, 2).copy(),
        ),
        "SignalFeatures": (sk.SignalFeatures, None),
        "FFTSpectrum": (sk.FFTSpectrum, lambda X: signal.welch(X, nperseg=1024, detrend=False)),
        "STFTSpectrogram": (
            sk.STFTSpectrogram,
            lambda X: signal.spectrogram(X, 1, "hann", 128, 64, detrend=False),
        ),
        "CWTScalogram": (sk.CWTScalogram, None),
    }
    rows = [step_row(name, *entry, inputs) for name, entry in entries.items()]
    images = noise(40, 7, 224, 224)
    batches = [images[:1, :, :32, :32], images[:4], images]
    inputs = {label: (FS, X) for label, X in zip(inputs, batches, strict=False)}
    rows += [
        step_row(
            "GaussianSmoother",
            lambda fs: sk.GaussianSmoother(),
            lambda X: ndimage.gaussian_filter(X, (0, 0, 1, 1)),
            inputs,
        ),
        step_row(
            "Colorizer",
            lambda fs: sk.Colorizer(),
            plain_colours,
            inputs,
        ),
    ]
    return pd.DataFrame(rows)


def plain_colours(X: np.ndarray) -> np.ndarray:
    low, high = np.quantile(X, [0.001, 0.999], axis=(0, 2, 3), keepdims=True)
    return matplotlib.colormaps["jet"]((X - low) / (high - low))


def step_row(name: str, make: Callable, plain: Callable | None, inputs: dict) -> dict[str, str]:
    row = {"`fit_transform`": f"`{name}`"}
    for label, (fs, X) in inputs.items():
        row[label] = cell(lambda fs=fs, X=X: make(fs).fit_transform(X))
    usual, large = inputs["4 PHM2010 cuts"][1], inputs["40 such cuts"][1]
    row["memory for 40"] = f"{megabytes(lambda: make(FS).fit_transform(large)):.0f} MB"
    if plain:
        with ThreadPoolExecutor(2) as pool:
            halves = seconds(lambda: list(pool.map(plain, np.split(usual, 2))), 0.25)
        row["plain code, 4 cuts"] = duration(min(halves, seconds(lambda: plain(usual), 0.25)))
    return row


def models() -> pd.DataFrame:
    one_epoch = {"max_epochs": 1, "random_state": 0}
    per_window = sk.PerWindowClassifier(sk.make_svm_pipeline(FS)[2:])
    entries = [
        (sk.HiMDTCNClassifier(**one_epoch), (50, 7, 1000)),
        (sk.HiMDTCNRegressor(**one_epoch), (50, 7, 1000)),
        (sk.MultiScaleResNetClassifier(**one_epoch), (3, 64, 64)),
        (sk.MultiScaleResNetRegressor(**one_epoch), (3, 64, 64)),
        (sk.BiLSTMClassifier(**one_epoch), (3584, 7)),
        (sk.BiLSTMRegressor(**one_epoch), (3584, 7)),
        (sk.DenseClassifier(**one_epoch), (256,)),
        (sk.CNNClassifier(**one_epoch), (7, 50_000)),
        (sk.RNNClassifier(**one_epoch), (7, 50_000)),
        (sk.TransformerClassifier(**one_epoch), (7, 50_000)),
        (per_window, (8, 7, 1000)),
        (sk.GAFeatureSelector(random_state=0), (256,)),
    ]
    entries[0][0].fit(noise(2, 2, 7, 50), [0, 1])  # torch's first fit imports more of torch
    return pd.DataFrame([model_row(model, noise(200, *shape)) for model, shape in entries])


def model_row(model: Any, X: np.ndarray) -> dict[str, str]:
    y = np.arange(len(X)) % 3
    answer = getattr(model, "predict", None) or model.transform
    return {
        "estimator": f"`{type(model).__name__}`",
        "one row": " × ".join(map(str, X.shape[1:])),
        "fit 20": cell(lambda: model.fit(X[:20], y[:20])),
        "fit 200": cell(lambda: model.fit(X, y)),
        "memory": f"{megabytes(lambda: model.fit(X[:64], y[:64])):.0f} MB",
        "answer 1": cell(lambda: answer(X[:1])),
        "answer 200": cell(lambda: answer(X)),
    }


def recipes() -> pd.DataFrame:
    cuts = make_milling(3, 8, fs=FS, duration=N_TIMES / FS, random_state=0)
    papers = [(name, "paper") for name in RECIPES[2:5]]
    return pd.DataFrame(
        [
            recipe_row(name, preset, cuts)
            for name, preset in [*((n, None) for n in RECIPES), *papers]
        ]
    )


def recipe_row(name: str, preset: str | None, cuts: Any) -> dict[str, str]:
    model = getattr(sk, f"make_{name}_pipeline")(
        FS, random_state=0, **({"preset": preset} if preset else {})
    )
    X, y = (cuts.frame, cuts.wear) if name == "wear_tracker" else (cuts.data, cuts.target)
    row = {"recipe": f"`{name}`" + ", paper preset" * bool(preset)}
    if preset:
        # Only the answer is timed, so any weights will do.
        epochs = {key: 1 for key in model.get_params() if key.endswith("max_epochs")}
        model.set_params(**epochs).fit(X[:2], [0, 1])
    else:
        row["`cross_val_score`, 3 folds"] = cell(
            lambda: cross_val_score(model, X, y, groups=cuts.groups, cv=GroupKFold(3))
        )
        row["`fit`"] = cell(lambda: model.fit(X, y))
        row["its memory"] = f"{megabytes(lambda: model.fit(X, y)):.0f} MB"
        row["`predict`, all"] = cell(lambda: model.predict(X))
    return row | {"one raw cut to its answer": cell(lambda: model.predict(X[:1]), 1.5)}


if __name__ == "__main__":
    for table in (steps, models, recipes):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            publish(f"speed-{table.__name__}", table())
