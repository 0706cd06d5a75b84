"""What a stored model says about the recordings that it takes."""

from collections.abc import Sequence
from itertools import takewhile
from math import isclose
from typing import Any

from sklearn.pipeline import Pipeline

from .._core.reading import RATE_TOLERANCE
from .._core.recording import ChannelName

# Where searches, ensembles and the monitor keep the fitted model that gets their input.
INNER_MODELS = ["best_estimator_", "calibrated_classifiers_", "estimators_", "estimator_"]
INNER_MODELS += ["transformers_", "transformer_list", "regressor_", "model", "estimator"]


def rate_of(model: Any, given: float | None) -> float | None:
    """Return the rate of the model's input, unless the one given contradicts it."""
    if given is not None and not 0 < given < float("inf"):
        raise ValueError(f"fs must be a positive number of hertz; got {given!r}.")
    rates = (getattr(step, "fs", step.fs_in_) for step in _first_steps(model))
    own = next(filter(None, rates), given)
    if given and own and not isclose(given, own, rel_tol=RATE_TOLERANCE):
        raise ValueError(
            f"fs={given:g}, but the model takes recordings of {own:g} Hz. Leave fs out: it is "
            "read from the model."
        )
    return own and float(own)


def channels_of(model: Any, given: Sequence[str] | None) -> list[ChannelName] | None:
    """Return the names of the model's channels, unless those given contradict them."""
    if isinstance(given, str):
        raise TypeError(f"channel_names must be a list of names, such as [{given!r}].")
    steps = _first_steps(model)
    stated = [step.channel_names_in_ for step in steps[:1]]
    stated += [getattr(step, "channel_names", None) for step in steps]
    known = [list(names) for names in stated if names is not None]
    if given is not None:
        given = list(given)
        # The names that a reader made up for a file without a header contradict nothing.
        real = [names for names in known if names != [f"ch{i}" for i in range(len(names))]]
        if steps and (len(given) != steps[0].n_channels_in_ or (real and given not in real)):
            raise ValueError(
                f"channel_names={given}, but the model takes {steps[0].n_channels_in_} channel(s)"
                f"{f', {real[0]}' if real else ''}. Correct the names, or leave them out."
            )
    names = next(iter(known), None) if given is None else given
    if names is None:
        return None
    in_files = known[0] if steps and steps[0].channel_names_in_ else names
    return [
        ChannelName(str(name), getattr(source, "source", source))
        for name, source in zip(names, in_files, strict=True)
    ]


def _first_steps(model: Any) -> list[Any]:
    """Return the steps of ours that read the model's input, up to any step that is not ours."""
    if hasattr(type(model), "fs_in_"):
        return [model] if hasattr(model, "n_channels_in_") else []
    if isinstance(model, Pipeline):
        steps = (_first_steps(step) for _, step in model.steps if step not in (None, "passthrough"))
        return [step for run in takewhile(bool, steps) for step in run]
    inner = next(
        (vars(model)[n] for n in INNER_MODELS if n in getattr(model, "__dict__", ())), None
    )
    if isinstance(inner, list):
        # A ColumnTransformer or a FeatureUnion lists each step after its name.
        found = (_first_steps(one[1] if isinstance(one, tuple) else one) for one in inner)
        return next(filter(None, found), [])
    return [] if inner is None else _first_steps(inner)
