"""Bring a tree of format 1 up to format 2. A migration is a pure function of the tree.

The values written here are what the code of that format did. They never change.
"""

import re
from dataclasses import replace
from typing import Any

from ._tree import Named, Stored, rewrite, walk, with_state

PARTS_OF_FORMAT_1 = {
    "Standardiser": ("standardiser", {"max_deviations": 4.0}),
    "Clock": (
        "prior",
        {"damping_share": 0.5, "shape_decay": 2.0, "rate_inertia": 0.5, "rate_bounds": (0.2, 5.0)},
    ),
    "Experts": ("experts", {}),
    "ArrayForest": ("forest", {}),
    "TableReader": (
        "table reader",
        {"baseline_span": 1 / 30, "smoothing_span": 1 / 40, "is_inspected": False},
    ),
    "Uncertainty": (
        "uncertainty",
        {
            "reading_worth": 0.9,
            "error_floor": 0.5,
            "max_surprise": float("inf"),
            "lone_tool_spread": 0.0,
            # It lacked these safeguards, which change no sound estimate.
            "unknown_spread": 0.55,
            "min_handicap": 1.25,
            "max_reading_factor": 20.0,
            "reading_slip": 6.0,
        },
    ),
}
# Each expert's name today, and the blocks of a linear one.
EXPERTS_OF_FORMAT_1 = {
    "clock": ("prior", []),
    "trees": ("trees", []),
    "corrected_clock": ("corrected_prior", ["prior", "growth"]),
    "freely_corrected_clock": ("freely_corrected_prior", ["prior", "growth"]),
    "feature_growth": ("growth", ["conditions", "growth"]),
    "feature_level": ("level", ["conditions", "level"]),
}
SEGMENTER_RULES_OF_FORMAT_1 = {
    "block_seconds": 0.02,
    "most_blocks": 200,
    "wanted_blocks": 48,
    "blocks_per_gap": 4,
    "min_block_samples": 8,
    "min_blocks": 16,
    "min_gap": 0.4,
    "rest_blocks": 5,
    "rest_level_weight": 0.25,
    "clipped_level": 1.01,
    "silence_floor": 0.001,
    "min_contrast": 1.5,
    "jitter_factor": 8.0,
    "full_contrast": 4.0,
    "knock_seconds": 0.15,
    "knock_share": 0.35,
    "burst_seconds": 1.0,
    "burst_share": 0.06,
    "both_ends_share": 0.55,
    "one_end_share": 0.2,
    "steady_tolerance": 0.08,
    "scatter_factor": 2.0,
    "plateau_blocks": 4,
    "plateau_parts": 12,
    "max_median_blocks": 31,
    "smoothing_teeth": 5,
    "edge_deviations": 0.5,
    "edge_height": 0.1,
    "trimmed_share": 0.025,
    # These values switch off the rules that it did not have.
    "cut_end_share": 1.0,
    "witness_share": 0.0,
    "pause_contrast": 1.0,
    "pass_share": 1.0,
    "spike_power": 1e30,
}
# Format 1 named everything by the module that defined it.
PUBLIC_MODULES = {
    r"sktoolwear\.(nn|evaluation)\._\w+": r"sktoolwear.\1",
    r"sktoolwear\.\w+\._\w+": "sktoolwear",
    r"(torch\.nn)\.modules\.\w+|(torch\.optim)\.(?!lr_scheduler)\w+": r"\1\2",
    r"(torch\.utils\.data|skorch\.callbacks|scipy\.special)\.\w+": r"\1",
    r"numpy\._?core\.\w+": "numpy",
    r"_loss": "sklearn._loss._loss",
}


def from_format_1(tree: Any) -> Any:
    """Return the tree as format 2 would have stored it."""
    return rewrite(rewrite(tree, _with_public_name), _with_todays_state)


def _with_public_name(node: Stored | Named) -> Stored | Named:
    module, _, name = node.name.rpartition(".")
    if module.startswith("sktoolwear.wear.") and name in PARTS_OF_FORMAT_1:
        kind, constants = PARTS_OF_FORMAT_1[name]
        return with_state(replace(node, name=kind), **constants)  # type: ignore[arg-type]
    for pattern, public in PUBLIC_MODULES.items():
        if match := re.fullmatch(pattern, module):
            return replace(node, name=f"{match.expand(public)}.{name}")
    return node


def _with_todays_state(node: Stored | Named) -> Stored | Named:
    if isinstance(node, Named) or not isinstance(node.state, dict):
        return node
    match node.name, node.state:
        case "uncertainty", _:
            return _todays_uncertainty(node)
        case "experts", _:
            return _todays_experts(node)
        case _, {"reader_": Stored(name="table reader") as reader}:
            tables = {key: node.state[key].items() for key in ("weights_", "held_out_error_")}
            named = {
                key: {EXPERTS_OF_FORMAT_1[name][0]: value for name, value in items}
                for key, items in tables.items()
            }
            return with_state(node, **named, longest_life_=3 * reader.state["life"])
        case "sktoolwear.CutSegmenter", {"n_times_": _}:
            return with_state(node, rules_=Stored("engagement", SEGMENTER_RULES_OF_FORMAT_1))
        case "sktoolwear.ToolMonitor", _:
            return _renamed(node, _cuts="cuts_")
        case _, {"module_params_": _, "weights": weights}:
            plain = {key.removeprefix("_orig_mod."): array for key, array in weights.items()}
            node = with_state(node, weights=plain)
            node = _renamed(node, weights="weights_", optimizer_state="optimizer_state_")
        case "sklearn.pipeline.Pipeline", _:
            node = _without_column_transformers(with_state(node, memory=None))
        case _, {"estimator": estimator, "cv": _} if _holds_plain_tracker_recipe(estimator):
            node = replace(node, state=_without_signal_prefix(node.state))
        case str(name), {"dist": Stored() as family} if name.startswith("scipy.stats."):
            # Its state holds source code, and its name and arguments say all.
            name = f"scipy.stats.{family.state['name']}"
            return Stored(name, args=node.state["args"], kwargs=node.state["kwds"])
    return node


def _todays_uncertainty(node: Stored) -> Stored:
    errors = node.state["error_quantiles"]
    misses = node.state["forecast_quantiles"]
    # It widened its errors by 1 + 1 / n_tools, where today's code takes the root of that.
    errors = errors * (1 + 1 / node.state["n_tools"]) ** 0.5
    spread = misses[len(misses) // 2] / (errors[len(errors) // 2] or 1.0)
    node = with_state(node, error_quantiles=errors, rise_spread=spread)
    return _renamed(node, memory="reading_memory", clock_handicap="prior_handicap")


def _todays_experts(node: Stored) -> Stored:
    state = node.state
    prior = node.state["clock"]
    has_columns = state["level_slope"].size or prior.state["effects"].size
    trees = {
        "blocks": ["conditions", "level", "growth"] if has_columns else ["prior"],
        "columns": Stored("builtins.slice", args=(None,)),
        "forest": state["trees"],
    }
    linear = zip([*EXPERTS_OF_FORMAT_1.values()][2:], state["coefficients"], strict=True)
    members = {"trees": Stored("trees", trees)} | {
        name: Stored("ridge", {"blocks": blocks, "coefficients": coefficients})
        for (name, blocks), coefficients in linear
    }
    inputs = {
        "prior": prior,
        "standardise_conditions": prior.state["standardise"],
        # Building keeps the keys that it knows.
        "plain": Stored("feature scales", state | {"faith_in_others": 0.5}),
        "logarithmic": None,
    }
    return Stored("experts", {"inputs": Stored("inputs", inputs), "members": members})


def _renamed(node: Stored, **names: str) -> Stored:
    return replace(node, state={names.get(key, key): value for key, value in node.state.items()})


def _without_column_transformers(pipeline: Stored) -> Stored:
    """Unwrap the tracker recipe's steps. A pipeline that its user rebuilt works as it is."""
    match [(name, _on_signal(step) or step) for name, step in pipeline.state["steps"]]:
        case [
            ("segment", Stored(name="sktoolwear.CutSegmenter") | "passthrough" as segment),
            ("features", Stored(name="sktoolwear.SignalFeatures") as features),
            ("model", Stored(name="sktoolwear.WearTracker") as tracker),
        ] if _on_signal(pipeline.state["steps"][1][1]):
            features = with_state(features, keep_columns=True)
            tracker = with_state(tracker, features="signal")
            steps = [("segment", segment), ("features", features), ("model", tracker)]
            return with_state(pipeline, steps=steps)
    return pipeline


def _on_signal(step: Any) -> Stored | None:
    """Return the step that one of the recipe's ColumnTransformers applied to the signals."""
    state = getattr(step, "state", None) or {}
    match state.get("transformers_", state.get("transformers")):
        case [("signal", Stored() as inner, ["signal"]), ("context", _, _), *_]:
            seen = {key: state[key] for key in state.keys() & {"feature_names_in_"}}
            return with_state(inner, **seen)
    return None


def _holds_plain_tracker_recipe(tree: Any) -> bool:
    states = (node.state for node in walk(tree) if isinstance(node, Stored))
    return any(isinstance(state, dict) and state.get("keep_columns") for state in states)


def _without_signal_prefix(node: Any) -> Any:
    """Rename a search's ``segment__signal__x`` to ``segment__x``, in its grid and its results."""
    if isinstance(node, dict):
        return {
            re.sub(r"(segment|features)__signal(?=__|$)", r"\1", key)
            if isinstance(key, str)
            else key: _without_signal_prefix(value)
            for key, value in node.items()
        }
    return list(map(_without_signal_prefix, node)) if isinstance(node, list) else node
