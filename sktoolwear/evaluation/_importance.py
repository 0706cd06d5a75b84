"""Which sensors, and which of their frequencies, a model needs."""

from collections.abc import Mapping
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._core.checks import select_channels
from .._core.reading import read_cuts, signal_position
from .._core.tables import from_polars
from ._ablation import keep_channels, remove_band
from ._cross_validation import CrossValidation


def channel_importance(
    model: Any,
    X: Any,
    y: Any,
    groups: Any,
    bands: Any = None,
    *,
    sensors: Mapping[str, Any] | None = None,
    cv: Any = None,
    scoring: Any = None,
    scored: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Find the held-out loss without each channel, or without each band of each channel.

    The model is trained again each time, as if the channel had never been recorded; its parameters
    ``channels``, ``channel_names`` and ``sensors`` are renumbered to match. A channel that another
    can stand in for therefore has no importance, but the two together may: see `sensors`.

    Parameters
    ----------
    model : estimator
        A recipe, or any model of signals. It is cloned.
    X : DataFrame, array, or list or Series of arrays
        The cuts.
    y, groups : array-like of shape (n_cuts,)
        As in :func:`compare`.
    bands : list of (float, float), or list of float, default=None
        Bands in hertz, or the edges between them. Each is filtered out of each channel in turn,
        for training and testing alike. A band from 0 includes the channel's mean.
    sensors : dict of str to list, default=None
        Channels to leave out together, by name or index, such as a dynamometer's three axes.
        ``None`` takes each channel on its own.
    cv, scoring, scored, n_jobs, progress
        As in :func:`compare`. Every row costs a fit on each split.

    Returns
    -------
    DataFrame
        A row for each ``channel`` and, with `bands`, each ``band``. ``loss`` is the pooled loss
        without it: the error rate, the mean absolute error, or minus the score. ``full_loss`` is
        that with everything. ``importance`` is their difference, and ``importance_low`` and
        ``importance_high`` are its 95% interval from resampling groups.

    Examples
    --------
    >>> from sktoolwear import make_svm_pipeline
    >>> from sktoolwear.datasets import make_milling
    >>> from sktoolwear.evaluation import channel_importance
    >>> cuts = make_milling(n_tools=3, n_cuts=10, duration=0.5, random_state=0)
    >>> model, sensors = make_svm_pipeline(cuts.fs), {"force": [0, 1, 2], "vibration": [3, 4, 5]}
    >>> table = channel_importance(model, cuts.frame, cuts.target, cuts.groups, sensors=sensors)
    >>> table["channel"].tolist()
    ['force', 'vibration']
    """
    X = from_polars(X)
    if isinstance(X, pd.DataFrame) and signal_position(X) is None:
        raise ValueError(
            "X has no column 'signal' of recordings. For a table of features, use "
            "sklearn.inspection.permutation_importance."
        )
    cuts = read_cuts(X)
    validation = CrossValidation([model], X, y, groups, cv, scoring, scored)
    all_channels = range(cuts.shapes[0][0])
    stated = _parameter(model, "channel_names")
    names = cuts.channel_names if stated is None else list(stated)
    names = names or [f"ch{channel}" for channel in all_channels]
    if sensors is None:
        left_out = [(name, [channel]) for channel, name in enumerate(names)]
    elif isinstance(sensors, Mapping) and sensors:
        left_out = [(name, select_channels(own, names, "X")) for name, own in sensors.items()]
    else:
        raise TypeError('sensors must name lists of channels, as in {"force": [0, 1, 2]}.')
    if bands is None and any(set(own) == set(all_channels) for _, own in left_out):
        raise ValueError(
            f"Without {names}, X has no channel left. Pass cuts of several channels, name fewer "
            "in sensors, or give bands."
        )
    fs = cuts.fs or _parameter(model, "fs")
    removals = list(product(left_out, [None] if bands is None else _check_bands(bands, fs)))

    (full,) = validation.evaluate({"with all channels": (model, X)}, n_jobs).values()
    if error := full.answers.error:
        raise ValueError(f"model fails with all channels, so mend that first: {error}")
    # The loss is the error rate, or else minus the score.
    best_score = 1 if validation.metric == "accuracy" else 0
    rows = []
    # One at a time, since each holds a copy of the signals.
    bar = tqdm(removals, unit="removal", disable=None if progress else True)
    for (name, channels), band in bar:
        if band is None:
            title = f"without {name}"
            entry = keep_channels(model, cuts, [c for c in all_channels if c not in channels])
        else:
            title = f"without {name} {band}"
            entry = model, remove_band(cuts, channels, band, fs)
        reduced = validation.evaluate({title: entry}, n_jobs)[title]
        importance, low, high = validation.gain([full], [reduced])
        rows.append(
            {
                "channel": name,
                "band": band,
                "loss": best_score - reduced.pooled,
                "full_loss": best_score - full.pooled,
                "importance": importance,
                "importance_low": low,
                "importance_high": high,
            }
        )
    table = pd.DataFrame(rows)
    table.attrs["metric"] = validation.metric
    return table.drop(columns="band") if bands is None else table


def _parameter(model: Any, name: str) -> Any:
    """Return the first value that a step gives to the parameter `name`, if any does."""
    values = (v for key, v in model.get_params().items() if key.rpartition("__")[2] == name)
    return next((value for value in values if value is not None), None)


def _check_bands(bands: Any, fs: float | None) -> list[tuple[float, float]]:
    if fs is None:
        raise ValueError("bands are in hertz, so give a loader's frame, or a model with fs.")
    edges = np.asarray(bands, dtype=float)
    edges = np.array(list(pairwise(edges))) if edges.ndim == 1 else edges
    if edges.ndim != 2 or edges.shape[1] != 2 or not all(0 <= a < min(b, fs / 2) for a, b in edges):
        raise ValueError(
            f"bands must be rising pairs (low, high), or rising edges, in hertz. Each band must "
            f"start from 0 to below fs / 2 = {fs / 2:g}; got {bands!r}."
        )
    return list(map(tuple, edges.tolist()))
