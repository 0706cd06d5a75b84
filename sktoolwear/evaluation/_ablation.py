"""Take channels, or a band of them, out of the cuts and out of a model's parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.fft import dct, idct
from sklearn.base import clone

from .. import ButterworthFilter
from .._core.collection import CutCollection
from .._core.recording import as_recording

GRIDS = ("param_grid", "param_distributions")


def keep_channels(model: Any, cuts: CutCollection, kept: list[int]) -> tuple[Any, Any]:
    """Return the model and its input as if only the channels `kept` had been recorded."""
    names = cuts.channel_names and [cuts.channel_names[channel] for channel in kept]
    outputs: list[np.ndarray] = [
        as_recording(np.asarray(cut)[kept], cuts.fs, names) for cut in cuts.items
    ]
    model = clone(model)
    parameters = model.get_params()
    for key, value in parameters.items():
        if (renumbered := _renumber(key, value, kept)) is value:
            continue
        model.set_params(**{key: renumbered})
        step = key.removesuffix("__channels")
        # To a filter, no channels would mean all of them.
        if renumbered is None and isinstance(parameters.get(step), ButterworthFilter):
            model.set_params(**{step: "passthrough"})
    return model, cuts.like_input(outputs)


def remove_band(
    cuts: CutCollection, channels: list[int], band: tuple[float, float], fs: float
) -> Any:
    """Return the input with nothing left in `channels` from the band's start to its end."""
    outputs = []
    for cut in cuts.items:
        samples = np.array(cut, dtype=np.float32)
        # Unlike a Fourier transform, the cosine transform does not join a cut's end to its start.
        spectrum = dct(samples[channels].astype(float))
        frequencies = np.arange(samples.shape[1]) * fs / 2 / samples.shape[1]
        spectrum[:, (band[0] <= frequencies) & (frequencies < band[1])] = 0
        samples[channels] = idct(spectrum)
        outputs.append(samples)
    return cuts.like_input(cuts.as_recordings(outputs))


def _renumber(key: str, value: Any, kept: list[int]) -> Any:
    """Return a parameter's value for the kept channels; the same object if it counts none."""
    name = key.rpartition("__")[2]
    if name in GRIDS:
        return [
            {
                k: [_renumber(k, one, kept) for one in v] if isinstance(v, list | tuple) else v
                for k, v in grid.items()
            }
            for grid in ([value] if isinstance(value, Mapping) else value)
        ]
    if value is None or np.isscalar(value):
        return value
    if name == "channel_names":
        return [value[channel] for channel in kept]
    if name == "channels":
        return [kept.index(channel) for channel in value if channel in kept] or None
    if name == "sensors":
        return [*filter(None, (_renumber("channels", sensor, kept) for sensor in value))] or None
    return value
