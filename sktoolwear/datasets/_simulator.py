"""A simulator of milling cutters' lives."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import iirpeak, lfilter
from sklearn.utils import Bunch, check_random_state

from .._core.checks import COUNT, POSITIVE, select_channels
from .._core.compat import Interval, validate_params
from .._core.resources import check_fits_in_memory, map_threads
from .._core.tables import object_series
from ._bunch import make_bunch
from ._phm2010 import CHANNELS, N_TEETH, RPM

THRESHOLDS = (0.085, 0.13)

# Each channel's mean and spread at these wear values, near those of the PHM2010 recordings.
WEAR_KNOTS = (0.04, 0.09, 0.11, 0.2)
MEANS = np.array(
    [[2, 5, 11, 19], [2.3, 4.4, 6, 8], [1.2, 4.3, 6, 11], *np.zeros((3, 4)), [0.07, 0.1, 0.12, 0.2]]
)
SPREADS = np.array(
    [
        [2.4, 3.8, 15, 47],
        [4.4, 6.7, 8.5, 15],
        [2.7, 7, 16, 28],
        [0.085, 0.095, 0.14, 0.24],
        [0.09, 0.1, 0.16, 0.27],
        [0.095, 0.11, 0.16, 0.3],
        [0.02, 0.028, 0.03, 0.043],
    ]
)

# Each condition's usual value, and the powers of it with which the forces and the wear rate grow.
CONDITIONS = {"feed": (0.05, 0.75, 0.3), "depth": (0.2, 1.0, 0.2), "rpm": (RPM, 0.0, 1.0)}

SENSOR_FAULTS = ("dead", "stuck", "clipped", "spiked", "other unit")
TOOL_FAULTS = ("breakage", "chipped")
BROKEN_LOAD, CHIPPED_RUN_OUT = 1.6, 0.6
CLIPPED_QUANTILE, SPIKE_SPREADS, UNIT_FACTOR = 0.1, 50, 1000
# Each cut's faults, with the channels that they spoil.
Plan = list[list[tuple[str, list[int]]]]

DESCRIPTION = """\
Simulated milling with a three-flute cutter at 10,400 rpm, with the seven channels of the PHM2010
data: force in N, vibration in g and acoustic-emission RMS in V. Age is the cut's number. The stages
begin at 0.085 mm and 0.13 mm. It serves demonstrations and tests, and proves no accuracy."""


@validate_params(
    {
        "n_tools": [COUNT],
        "n_cuts": [COUNT],
        "fs": [Interval(Real, 100, None, closed="left")],
        "duration": [POSITIVE],
        "conditions": [Mapping, None],
        "faults": [Mapping, None],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def make_milling(
    n_tools: int = 4,
    n_cuts: int = 30,
    *,
    fs: float = 12_500,
    duration: float = 2.0,
    conditions: Mapping[str, Any] | None = None,
    faults: Mapping[int | range, Any] | None = None,
    random_state: Any = None,
) -> Bunch:
    """Simulate several cutters' lives, from sharp to worn out.

    Each recording has idling, entry, steady cutting with tooth passing and run-out, and exit. Wear
    runs in, grows slowly and then accelerates. Tools differ in their wear rate, run-out, resonance
    and sensor gains. ``make_milling(3, 315, fs=50_000, duration=4.4)`` has PHM2010's size, 5.8 GB.

    Parameters
    ----------
    n_tools : int, default=4
        The number of tools.
    n_cuts : int, default=30
        The number of cuts by each tool.
    fs : float, default=12500
        Sampling rate in hertz.
    duration : float, default=2.0
        Seconds in each recording, of which about 70% are steady.
    conditions : dict, default=None
        Any of ``"feed"`` (usually 0.05 mm a tooth), ``"depth"`` (0.2 mm) and ``"rpm"`` (10,400),
        each with one value, one a tool or one a cut. They become columns of ``frame``. Feed and
        depth raise the forces, and all three the pace of wear.
    faults : dict, default=None
        For a row or a ``range`` of rows, a fault or a pair of fault and channels. ``"dead"``,
        ``"stuck"``, ``"clipped"``, ``"spiked"`` and ``"other unit"`` spoil those channels, or all.
        ``"no cut"`` is in air. ``"breakage"`` raises the forces by 60% from the middle of the cut,
        and ``"chipped"`` loads the teeth unevenly; both last for the rest of the tool's life.
    random_state : int, RandomState or None, default=None
        Decides everything.

    Returns
    -------
    Bunch
        ``data`` of shape ``(n_tools * n_cuts, 7, n_times)``, ``target``, ``wear``, ``groups``,
        ``fs``, ``channel_names``, ``DESCR`` and ``frame``; also ``rpm``, ``n_teeth`` and
        ``bounds``, the true ``(start, stop)`` of each steady part in samples. With `conditions`,
        the key ``conditions`` lists their columns, and ``rpm`` is ``"rpm"`` if that is one. With
        `faults`, the table ``faults`` has each cut's ``fault`` (``""`` for none) and ``channels``.

    Examples
    --------
    >>> from sktoolwear.datasets import make_milling
    >>> make_milling(n_tools=2, n_cuts=5, random_state=0).data.shape
    (10, 7, 25000)
    >>> cuts = make_milling(1, 4, faults={0: ("dead", "force_x"), 2: "breakage"}, random_state=0)
    >>> cuts.faults["fault"].tolist()
    ['dead', '', 'breakage', 'breakage']
    """
    shape = (n_tools * n_cuts, len(CHANNELS), max(16, round(fs * duration)))
    check_fits_in_memory(int(np.prod(shape, dtype=float)), "The simulated data")
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    columns = {name: _per_cut(name, v, n_tools, n_cuts) for name, v in (conditions or {}).items()}
    load, pace = np.ones((2, shape[0]))
    for name, values in columns.items():
        usual, load_power, pace_power = CONDITIONS[name]
        load *= (values / usual) ** load_power
        pace *= (values / usual) ** pace_power
    speeds = columns.get("rpm", np.full(shape[0], RPM))
    planned = _plan(faults or {}, n_tools, n_cuts)
    tools = [_Tool(rng, own) for own in pace.reshape(n_tools, n_cuts)]
    wear = np.concatenate([tool.wear for tool in tools])
    # The start and end of the entry, then of the exit.
    shares = rng.uniform([0.04, 0.12, 0.82, 0.92], [0.08, 0.18, 0.88, 0.96], (shape[0], 4))
    corners = (shares * shape[2]).astype(int)
    data, generators = np.empty(shape, np.float32), rng.spawn(shape[0])

    def record(row: int) -> None:
        times, own = np.arange(shape[2]), dict(planned[row])
        engagement = np.interp(times, corners[row], [0, 1, 1, 0]) * ("no cut" not in own)
        overload = np.ones(shape[2])
        if "breakage" in own:
            was_broken = row % n_cuts > 0 and "breakage" in dict(planned[row - 1])
            overload[0 if was_broken else shape[2] // 2 :] = BROKEN_LOAD
        data[row] = tools[row // n_cuts].cut(
            wear[row],
            engagement,
            speeds[row] / 60 * times / fs,
            fs,
            generators[row],
            load=load[row] * overload,
            is_chipped="chipped" in own,
        )
        for fault, channels in planned[row]:
            if fault in SENSOR_FAULTS:
                data[row, channels] = _spoil(data[row, channels], fault)

    map_threads(record, range(shape[0]))
    tool, age = np.divmod(np.arange(shape[0]), n_cuts)
    extra: dict[str, Any] = {"conditions": list(columns)} if columns else {}
    if faults is not None:
        extra["faults"] = _truth(planned)
    return make_bunch(
        data,
        pd.DataFrame({"tool": tool, "age": age + 1.0, **columns}),
        wear=wear,
        thresholds=THRESHOLDS,
        fs=float(fs),
        channel_names=CHANNELS,
        description=DESCRIPTION,
        rpm="rpm" if "rpm" in columns else RPM,
        n_teeth=N_TEETH,
        bounds=corners[:, 1:3],
        **extra,
    )


def _per_cut(name: str, given: Any, n_tools: int, n_cuts: int) -> np.ndarray:
    if name not in CONDITIONS:
        raise ValueError(f"conditions has {name!r}. Choose from {list(CONDITIONS)}.")
    values, n_rows = np.ravel(given).astype(float), n_tools * n_cuts
    if len(values) not in (1, n_tools, n_rows) or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"The condition {name!r} takes positive numbers: one, one for each of the {n_tools} "
            f"tools, or one for each of the {n_rows} cuts; got {given!r}."
        )
    return values.repeat(n_rows // len(values))


def _plan(faults: Mapping[int | range, Any], n_tools: int, n_cuts: int) -> Plan:
    planned: Plan = [[] for _ in range(n_tools * n_cuts)]
    for where, what in faults.items():
        fault, given = (what, None) if isinstance(what, str) else what
        if fault not in (known := [*SENSOR_FAULTS, "no cut", *TOOL_FAULTS]):
            raise ValueError(f"faults has {fault!r}. Choose from {known}.")
        channels = select_channels(given, CHANNELS, "The simulator")
        rows = set(where) if isinstance(where, range) else {where}
        if not rows <= set(range(len(planned))):
            raise ValueError(f"faults names {where!r}, but the rows are 0 to {len(planned) - 1}.")
        if fault in TOOL_FAULTS:
            rows = {later for row in rows for later in range(row, (row // n_cuts + 1) * n_cuts)}
        for row in rows:
            planned[row].append((fault, channels if fault in SENSOR_FAULTS else []))
    return planned


def _truth(planned: Plan) -> pd.DataFrame:
    spoilt = [sorted({index for _, channels in own for index in channels}) for own in planned]
    return pd.DataFrame(
        {
            "fault": [", ".join(dict(own)) for own in planned],
            "channels": object_series([[CHANNELS[index] for index in own] for own in spoilt]),
        }
    )


def _spoil(channels: np.ndarray, fault: str) -> np.ndarray:
    """Return what faulty sensors would have recorded. `channels` may be overwritten."""
    middle = channels.shape[1] // 2
    match fault:
        case "dead":
            channels[:] = 0
        case "stuck":
            channels[:] = channels[:, [middle]]
        case "clipped":
            shares = [CLIPPED_QUANTILE, 1 - CLIPPED_QUANTILE]
            return channels.clip(*np.quantile(channels, shares, axis=1, keepdims=True))
        case "spiked":
            channels[:, middle : middle + 3] += SPIKE_SPREADS * channels.std(axis=1, keepdims=True)
        case "other unit":
            channels /= UNIT_FACTOR
    return channels


class _Tool:
    """One cutter and its set-up."""

    def __init__(self, rng: np.random.Generator, pace: np.ndarray) -> None:
        life = pace.cumsum() / len(pace) * rng.uniform(0.85, 1.1)
        run_in = rng.uniform(0.045, 0.06) * (1 - np.exp(-life / 0.12))
        self.wear = (
            0.03 + run_in + rng.uniform(0.04, 0.06) * life + rng.uniform(0.05, 0.1) * life**4
        )
        self.gains = rng.lognormal(0, 0.2, len(CHANNELS))
        self.run_out = rng.uniform(0.05, 0.25)
        self.resonance = rng.uniform(1900, 2500)
        # A chipped or coated edge loads the machine as if it were more or less worn.
        self.apparent_wear = rng.lognormal(0, 0.06)

    def cut(
        self,
        wear: float,
        engagement: np.ndarray,
        turns: np.ndarray,
        fs: float,
        rng: np.random.Generator,
        *,
        load: np.ndarray,
        is_chipped: bool,
    ) -> np.ndarray:
        """Return one recording. The arrays have a value for each sample."""
        apparent = wear * self.apparent_wear * rng.lognormal(0, 0.03)
        mean, spread = (
            self.gains * [np.interp(apparent, WEAR_KNOTS, row) for row in table]
            for table in (MEANS, SPREADS)
        )
        turn = 2 * np.pi * (turns + rng.random())
        turn = (turn % (2 * np.pi)).astype(np.float32)
        teeth = np.sin(N_TEETH * turn + np.array([[0], [1.2], [2.1]], np.float32)).clip(0) ** 2
        run_out = self.run_out + CHIPPED_RUN_OUT * is_chipped
        pulses = teeth * (1 + np.float32(run_out) * np.cos(turn))
        pulses = (pulses - 0.25) / 0.354

        signal = rng.standard_normal((len(CHANNELS), len(engagement)), dtype=np.float32)
        idle_noise = 0.08 * SPREADS[:, :1] * rng.standard_normal(signal.shape, dtype=np.float32)
        ringing = lfilter(*iirpeak(min(self.resonance, 0.35 * fs), 6, fs), signal[3:6])
        signal[3:6] = 0.8 * ringing / ringing.std() + 0.4 * signal[3:6] + 0.45 * pulses
        signal[:3] = pulses + 0.2 * signal[:3]
        signal[6] = 0.7 * pulses[0] + 0.7 * np.abs(signal[6])
        signal = engagement * (mean[:, None] + spread[:, None] * signal)
        signal[:3] *= load
        signal[3:] *= np.sqrt(load)
        signal += idle_noise
        signal[6] = np.abs(signal[6])
        return signal
