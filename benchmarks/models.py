"""The models in the accuracy tables. Each is a plain Pipeline, built when it is asked for."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Bunch

import sktoolwear as sk
from tests.references import PlainHiMDTCN

# The seed of the first repeat; `compare` chooses the others.
SEEDED = {"random_state": 0}


def six_statistics(X: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # a clipped channel has no skewness
        shape = [stats.skew(X, axis=2), stats.kurtosis(X, axis=2)]
    return np.nan_to_num(np.hstack([X.min(2), X.max(2), X.mean(2), X.std(2), *shape]))


def signals_of(frame: pd.DataFrame) -> list[np.ndarray]:
    return frame["signal"].tolist()


def mean_over_rows(X: np.ndarray) -> np.ndarray:
    """Pool each of VGG16's feature maps, which are 2 × 4 in the default recipe."""
    return X.reshape(len(X), -1, 8).mean(axis=2)


def minirocket() -> Any:
    from aeon.classification.convolution_based import MiniRocketClassifier

    return MiniRocketClassifier(**SEEDED)


def resnet18() -> Any:
    import timm

    return sk.BackboneFeatures(timm.create_model("resnet18.a1_in1k", pretrained=True))


def can_run(name: str, cuts: Bunch) -> bool:
    """Tell whether a set has what a model needs."""
    if name == "Hi-MDTCN, paper preset":
        # Its vibration filter ends at 5 kHz.
        return cuts.fs > 10_000
    return "`rpm`" not in name or "rpm" in cuts.frame


def on_signals(fs: float, cache: Path) -> dict[str, Callable[[], Any]]:
    def after_segmenter(*steps: Any) -> Any:
        return make_pipeline(FunctionTransformer(signals_of), sk.CutSegmenter(fs), *steps)

    def scaled(*steps: Any) -> Any:
        return after_segmenter(*steps[:-1], sk.ChannelScaler(), steps[-1])

    def image_cnn(images: Any) -> Any:
        return after_segmenter(images, sk.Colorizer(), sk.CNNClassifier(**SEEDED))

    def vgg(**options: Any) -> Any:
        return sk.make_vgg_bilstm_ga_pipeline(fs, memory=str(cache), **options, **SEEDED)

    def hi_mdtcn_of_the_paper() -> Any:
        """Take the one channel for vibration. The pieces are cut already, and under a second."""
        recipe = sk.make_hi_mdtcn_pipeline(fs, preset="paper", sensors=[[], [0]], **SEEDED)
        return recipe.set_params(segment="passthrough")

    def vgg_with(**changes: Any) -> Any:
        return make_pipeline(FunctionTransformer(signals_of), vgg().set_params(**changes))

    def table_3(**changes: Any) -> Any:
        net = sk.HiMDTCNClassifier(lr=1e-2, lr_schedule="cosine", **SEEDED, **changes)
        return after_segmenter(sk.ChannelScaler(compress=True), sk.Windower(256, n_windows=8), net)

    return {
        "SVM recipe": lambda: sk.make_svm_pipeline(fs, **SEEDED),
        "SVM recipe with `rpm`": lambda: sk.make_svm_pipeline(fs, rpm="rpm", **SEEDED),
        "random-forest recipe": lambda: sk.make_random_forest_pipeline(fs, **SEEDED),
        "Hi-MDTCN recipe": lambda: sk.make_hi_mdtcn_pipeline(fs, **SEEDED),
        "ResNet recipe": lambda: sk.make_resnet_pipeline(fs, **SEEDED),
        "ResNet recipe with `rpm`": lambda: sk.make_resnet_pipeline(fs, rpm="rpm", **SEEDED),
        "VGG16–BiLSTM–GA recipe": lambda: vgg(),
        "VGG16 recipe with `rpm`": lambda: vgg(rpm="rpm"),
        "VGG16 recipe on ResNet-18": lambda: vgg().set_params(vgg=resnet18(), memory=None),
        "Hi-MDTCN, paper preset": hi_mdtcn_of_the_paper,
        "ResNet, paper preset": lambda: sk.make_resnet_pipeline(fs, preset="paper", **SEEDED),
        "VGG16–BiLSTM–GA, paper preset": lambda: vgg(preset="paper"),
        "forest on six statistics": lambda: after_segmenter(
            FunctionTransformer(six_statistics), RandomForestClassifier(**SEEDED)
        ),
        "MiniRocket (aeon)": lambda: scaled(minirocket()),
        "1-D CNN": lambda: scaled(sk.CNNClassifier(**SEEDED)),
        "CNN–SVM": lambda: after_segmenter(
            sk.ChannelScaler(), sk.CNNClassifier(**SEEDED), StandardScaler(), SVC()
        ),
        "LSTM": lambda: scaled(sk.RNNClassifier("lstm", **SEEDED)),
        "GRU": lambda: scaled(sk.RNNClassifier("gru", **SEEDED)),
        "Transformer": lambda: scaled(sk.TransformerClassifier(**SEEDED)),
        "CWT-CNN": lambda: image_cnn(sk.CWTScalogram(fs, n_scales=32, n_columns=32)),
        "STFT-CNN": lambda: image_cnn(sk.STFTSpectrogram(fs, n_fft=64, n_columns=32)),
        "FFT-CNN": lambda: scaled(sk.FFTSpectrum(fs), sk.CNNClassifier(**SEEDED)),
        "Hi-MDTCN, complete": lambda: table_3(),
        "Hi-MDTCN as plain layers": lambda: table_3(module=PlainHiMDTCN),
        "Hi-MDTCN, no attention": lambda: table_3(attention=False),
        "Hi-MDTCN, causal": lambda: table_3(causal=True),
        "Hi-MDTCN, causal and no attention": lambda: table_3(attention=False, causal=True),
        "ResNet recipe, single-scale": lambda: sk.make_resnet_pipeline(fs, **SEEDED).set_params(
            model__multiscale=False
        ),
        "VGG16 recipe, no Gaussian": lambda: vgg_with(smooth="passthrough"),
        "VGG16 recipe, no BiLSTM": lambda: vgg_with(
            bilstm=make_pipeline(FunctionTransformer(mean_over_rows), StandardScaler())
        ),
        "VGG16 recipe, no selection": lambda: vgg_with(select="passthrough"),
    }


def on_statistics() -> dict[str, Callable[[], Any]]:
    """Return the recipes' last steps, which are all that a table of statistics can feed."""
    return {
        "SVM": lambda: sk.make_svm_pipeline(1, **SEEDED)[3:],
        "random forest": lambda: sk.make_random_forest_pipeline(1, **SEEDED)[3:],
        "dense network": lambda: make_pipeline(StandardScaler(), sk.DenseClassifier(**SEEDED)),
        "dense network after selection": lambda: make_pipeline(
            StandardScaler(), sk.GAFeatureSelector(**SEEDED), sk.DenseClassifier(**SEEDED)
        ),
    }
