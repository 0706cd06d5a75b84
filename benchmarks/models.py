"""The models in the accuracy tables. Each is a plain Pipeline."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import sktoolwear as sk
from tests.references import PlainHiMDTCN


def six_statistics(X: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # a clipped channel has no skewness
        shape = [stats.skew(X, axis=2), stats.kurtosis(X, axis=2)]
    return np.nan_to_num(np.hstack([X.min(2), X.max(2), X.mean(2), X.std(2), *shape]))


def signals_of(frame: pd.DataFrame) -> list[np.ndarray]:
    return frame["signal"].tolist()


def mean_over_rows(X: np.ndarray) -> np.ndarray:
    """Pool each of VGG16's feature maps, which are 2 × 4 in the default recipe."""
    return X.reshape(len(X), -1, 8).mean(axis=2)


def on_signals(fs: float, seed: int, memory: str) -> dict[str, Any]:
    from aeon.classification.convolution_based import MiniRocketClassifier

    seeded = {"random_state": seed}

    def after_segmenter(*steps: Any) -> Any:
        return make_pipeline(FunctionTransformer(signals_of), sk.CutSegmenter(fs), *steps)

    def scaled(*steps: Any) -> Any:
        return after_segmenter(*steps[:-1], sk.ChannelScaler(), steps[-1])

    def image_cnn(images: Any) -> Any:
        return after_segmenter(images, sk.Colorizer(), sk.CNNClassifier(**seeded))

    def vgg(rpm: str | None = None) -> Any:
        return sk.make_vgg_bilstm_ga_pipeline(fs, rpm=rpm, memory=memory, **seeded)

    def vgg_with(**changes: Any) -> Any:
        return make_pipeline(FunctionTransformer(signals_of), vgg().set_params(**changes))

    def table_3(**changes: Any) -> Any:
        net = sk.HiMDTCNClassifier(lr=1e-2, lr_schedule="cosine", **seeded, **changes)
        return after_segmenter(sk.ChannelScaler(compress=True), sk.Windower(256, n_windows=8), net)

    return {
        "SVM recipe": sk.make_svm_pipeline(fs, **seeded),
        "SVM recipe with `rpm`": sk.make_svm_pipeline(fs, rpm="rpm", **seeded),
        "random-forest recipe": sk.make_random_forest_pipeline(fs, **seeded),
        "Hi-MDTCN recipe": sk.make_hi_mdtcn_pipeline(fs, **seeded),
        "ResNet recipe": sk.make_resnet_pipeline(fs, **seeded),
        "ResNet recipe with `rpm`": sk.make_resnet_pipeline(fs, rpm="rpm", **seeded),
        "VGG16–BiLSTM–GA recipe": vgg(),
        "VGG16 recipe with `rpm`": vgg("rpm"),
        "forest on six statistics": after_segmenter(
            FunctionTransformer(six_statistics), RandomForestClassifier(**seeded)
        ),
        "MiniRocket (aeon)": scaled(MiniRocketClassifier(**seeded)),
        "1-D CNN": scaled(sk.CNNClassifier(**seeded)),
        "CNN–SVM": after_segmenter(
            sk.ChannelScaler(), sk.CNNClassifier(**seeded), StandardScaler(), SVC()
        ),
        "LSTM": scaled(sk.RNNClassifier("lstm", **seeded)),
        "GRU": scaled(sk.RNNClassifier("gru", **seeded)),
        "Transformer": scaled(sk.TransformerClassifier(**seeded)),
        "CWT-CNN": image_cnn(sk.CWTScalogram(fs, n_scales=32, n_columns=32)),
        "STFT-CNN": image_cnn(sk.STFTSpectrogram(fs, n_fft=64, n_columns=32)),
        "FFT-CNN": scaled(sk.FFTSpectrum(fs), sk.CNNClassifier(**seeded)),
        "Hi-MDTCN, complete": table_3(),
        "Hi-MDTCN as plain layers": table_3(module=PlainHiMDTCN),
        "Hi-MDTCN, no attention": table_3(attention=False),
        "Hi-MDTCN, causal": table_3(causal=True),
        "Hi-MDTCN, causal and no attention": table_3(attention=False, causal=True),
        "ResNet recipe, single-scale": sk.make_resnet_pipeline(fs, **seeded).set_params(
            model__multiscale=False
        ),
        "VGG16 recipe, no Gaussian": vgg_with(smooth="passthrough"),
        "VGG16 recipe, no BiLSTM": vgg_with(
            bilstm=make_pipeline(FunctionTransformer(mean_over_rows), StandardScaler())
        ),
        "VGG16 recipe, no selection": vgg_with(select="passthrough"),
    }


def on_statistics(seed: int) -> dict[str, Any]:
    """Return the recipes' last steps, which are all that a table of statistics can feed."""
    seeded = {"random_state": seed}
    return {
        "SVM": sk.make_svm_pipeline(1, **seeded)[3:],
        "random forest": sk.make_random_forest_pipeline(1, **seeded)[3:],
        "dense network": make_pipeline(StandardScaler(), sk.DenseClassifier(**seeded)),
        "dense network after selection": make_pipeline(
            StandardScaler(), sk.GAFeatureSelector(**seeded), sk.DenseClassifier(**seeded)
        ),
    }
