"""Bring a tree of format 2 up to format 3. The values written here never change.

Building keeps only the attributes that a class declares, so those that are gone need no removal.
"""

from typing import Any

import numpy as np
import pywt

from ._tree import Named, Stored, rewrite, with_defaults, with_state

NEW_RULES = {
    "knock_share": 0.85,
    "clear_contrast": 2.6,
    "most_unexplained": 0.6,
    "crisp_unexplained": 0.45,
    "crisp_share": 0.15,
    "dip_share": 0.1,
    "sure_contrast": 8.0,
}
NO_COLUMNS = np.zeros(0, int)
NARROW_BANDS = Stored(
    "narrow bands",
    {
        "order_step": 0.25,
        "first_order": 0.5,
        "min_turns": 2,
        "window_turns": 16,
        "max_window": 2**20,
        "envelope_oversampling": 4,
        "envelope_floor": 0.01,
        "min_share": 1e-10,
    },
)


def from_format_2(tree: Any) -> Any:
    """Return the tree as format 3 would have stored it."""
    return rewrite(tree, _with_todays_state)


def _with_todays_state(node: Stored | Named) -> Stored | Named:
    # By their attributes and not by their names, since a user may have subclassed the steps.
    match node:
        case Stored("engagement", state):
            at_end = min(state["cut_end_share"], state["burst_share"])
            needs_proof = state["witness_share"] > 0
            return with_state(node, **NEW_RULES, cut_end_share=at_end, needs_proof=needs_proof)
        case Stored("cut gauge"):
            return with_state(node, lone_factor=1.5)
        case Stored(state={"rules_": Stored("engagement")}):
            return with_state(node, least_contrast_=0.0)
        case Stored(state={"limits_": Stored("channel limits", limits), "names_": names}):
            return _without(with_state(node, limits_=_limits(limits, names)), "repairs_")
        case Stored(state={"gate_": Stored("gate", gate), "frames_": frames}):
            shortest = node.state["min_frames_"] * gate["frame_size"] / node.state["fs"]
            return with_state(
                _without(node, "gate_"),
                idling_=_idling(gate, shortest),
                frame_size_=gate["frame_size"],
                frames_=[samples for samples, _ in frames],
                n_open_=len(frames),
            )
        case Stored("inputs", {"logarithmic": None}):
            return _without_logarithms(node)
        case Stored(state={"reader_": Stored("table reader"), "typical_step_": _}):
            return _as_mixture(node)
        case Stored(state={"band_weights_": _}):
            # The first SignalFeatures had no narrow bands, and did not round a mean to zero.
            no_bands = {"band_edges_": np.zeros(1), "orders_": np.zeros(0), "mean_resolution_": 0.0}
            return with_defaults(node, **no_bands, narrow_bands_=NARROW_BANDS)
        case Stored(state={"wavelet": str(wavelet), "frequencies_": _, "n_scales": _}):
            # The first CWTScalogram took PyWavelets' centre frequency for every wavelet.
            return with_defaults(node, centre_=float(pywt.central_frequency(wavelet)))
        case Stored(state={"rpm": _, "n_scales": _, "level_weight": _, "n_channels_in_": _}):
            return _with_scalogram(node)
        case Stored(state={"threshold": _, "n_channels_in_": _}):
            return with_defaults(node, neighbourhood_=25, max_spike_width_=3)
    return node


def _without_logarithms(inputs: Stored) -> Stored:
    """Take the logarithm of no feature, as the first trackers did."""
    standardiser = Stored("standardiser", {"mean": NO_COLUMNS, "scale": NO_COLUMNS})
    scales = with_state(
        inputs.state["plain"],
        standardise_level=standardiser,
        standardise_growth=standardiser,
        level_slope=NO_COLUMNS,
        growth_slope=NO_COLUMNS,
    )
    return with_state(inputs, magnitudes=NO_COLUMNS, logarithmic=scales, log_offset=1.0)


def _as_mixture(tracker: Stored) -> Stored:
    """Make it the mixture in which every tool is ordinary, and all training tools did every job."""
    state = tracker.state
    screen = state.get("screen_")
    detector = screen.state if screen else _detecting_nothing(state)
    jobs = detector["jobs"]
    jobs = with_state(
        jobs,
        n_tools=state["uncertainty_"].state["n_tools"],
        lowest=np.atleast_2d(jobs.state["lowest"]),
        highest=np.atleast_2d(jobs.state["highest"]),
        gap_factor=4.0,
    )
    return with_state(
        _without(tracker, "screen_"),
        fault_detector_=Stored("fault detector", detector | {"jobs": jobs}),
        sensor_weights_=state["weights_"],
        mixture_=Stored("mixture", {"offset": 1.0, "intercept": 0.0, "slope": 0.0, "spread": 1.0}),
        uncertainty_=with_state(state["uncertainty_"], sensor_handicap=1.0),
    )


def _detecting_nothing(tracker: dict[str, Any]) -> dict[str, Stored]:
    """Return limits that no cut passes, since the first trackers trusted every cut."""
    n_features = len(tracker["reader_"].state["features"])
    jobs = {
        "lowest": -np.inf,
        "highest": np.inf,
        "may_be_empty": np.True_,
        "oldest": np.inf,
        "latest_start": np.inf,
        "shortest_step": 0.0,
        "typical_step": tracker["typical_step_"],
    }
    ranges = {
        "channels": ["all"] if n_features else [],
        "channel_of": np.zeros(n_features, int),
        "smallest": np.zeros(n_features),
        "largest": np.full(n_features, np.inf),
        "always_changes": np.zeros(n_features, bool),
        "always_filled": np.zeros(n_features, bool),
    }
    load = {"features": NO_COLUMNS, "run_in": 0.0, "usual_step": 0.0, "limits": np.zeros((2, 0))}
    return {
        "jobs": Stored("known jobs", jobs),
        "ranges": Stored("sensor ranges", ranges),
        "load": Stored("load watch", load),
    }


def _with_scalogram(node: Stored) -> Stored:
    """Give an OrderScalogram what it used to make anew for each cut."""
    parameters = {name: node.state[name] for name in ("fs", "n_scales", "level_weight")}
    fmax = 0.4 * parameters["fs"]
    fitted = {"centre_": 1.0, "frequencies_": np.geomspace(fmax, fmax / 64, parameters["n_scales"])}
    return with_state(
        node,
        orders_=np.arange(2, 66) / 4,
        scalogram_=Stored(
            "sktoolwear.CWTScalogram", parameters | fitted | {"wavelet": "cmor1.5-1.0"}
        ),
        columns_per_turn_=64,
        narrow_bands_=NARROW_BANDS,
    )


def _without(node: Stored, part: str) -> Stored:
    """Drop a part whose kind can no longer be built."""
    return with_state(node, **{part: None})


def _limits(old: dict[str, Any], names: list[str]) -> Stored:
    """Keep the ranges. What clipping is usual was never measured, so none counts as a fault."""
    n_channels = len(names)
    least = old["least_size"]
    most = old["most_size"]
    factor = (500 * least / (most + 1e-30)).clip(6, 100)
    most = np.where(most > 0, most, np.inf)
    no_limit = np.full(n_channels, np.inf)
    ranges = {
        "channels": names,
        "channel_of": np.tile(np.arange(n_channels), 2),
        "smallest": np.r_[least, old["least_swing"]],
        "largest": np.r_[most, no_limit],
        "always_changes": np.zeros(2 * n_channels, bool),
        "always_filled": np.zeros(2 * n_channels, bool),
        "n_witnesses": 1,
        "witness_share": 0.1,
        "fault_factor": 15.0,
    }
    limits = {
        "least_size": least / factor,
        "most_size": most * factor,
        "always_moves": ~old["may_clip"] & np.isnan(old["rails"]).all(axis=0),
        "ranges": Stored("sensor ranges", ranges),
        "loud": 100 * most,
        "air": np.array([least, old["least_swing"]]) / old["air_factor"],
        "most_railed": no_limit,
        "most_flat": no_limit,
        "most_sharpness": old["most_sharpness"],
        "least_share_of_whole": 0.1,
    }
    return Stored("channel limits", limits)


def _idling(gate: dict[str, Any], shortest: float) -> Stored:
    """Merge each channel's two voters: the logarithm of its vibration, and its signed level."""
    cutting_spread = gate["silence"] / 0.01
    # Where vibration had no vote, it was alike in both states.
    idle = np.array([np.log(cutting_spread), np.zeros_like(cutting_spread)])
    rise = np.zeros_like(idle)
    idle.flat[gate["voters"]] = gate["signs"] * gate["idle"]
    rise.flat[gate["voters"]] = gate["signs"] * gate["load"]
    channels = np.unique(gate["voters"] % len(cutting_spread))
    log_spread, level = idle[:, channels]
    log_contrast, load = rise[:, channels]
    spread = np.exp(log_spread)
    magnitude = np.hypot(np.exp(log_spread + log_contrast), load)
    idling = {
        "rules": Stored("engagement", NEW_RULES | {"knock_seconds": shortest}),
        "channels": channels,
        "level": level,
        "spread": spread,
        "load": load,
        "magnitude": magnitude,
        "rate": gate["rate"],
        "threshold": 0.4 * np.log((magnitude / spread).clip(1, 4)).mean(),
    }
    return Stored("idling", idling)
