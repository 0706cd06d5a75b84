"""A simulator of milling cutters' lives."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state

from .._core.checks import COUNT, POSITIVE
from .._core.compat import Interval, validate_params
from .._core.resources import check_fits_in_memory, map_threads
from ._bunch import make_bunch
from ._cutter import Cutter
from ._faults import SENSOR_FAULTS, fault_table, plan_faults, spoil
from ._phm2010 import CHANNELS, N_TEETH, RPM

THRESHOLDS = (0.085, 0.13)
BROKEN_LOAD = 1.6
# Each condition's usual value, and the powers of it with which the forces and the wear rate grow.
CONDITIONS = {"feed": (0.05, 0.75, 0.3), "depth": (0.2, 1.0, 0.2), "rpm": (RPM, 0.0, 1.0)}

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
    n_rows = n_tools * n_cuts
    n_times = max(16, round(fs * duration))
    shape = (n_rows, len(CHANNELS), n_times)
    check_fits_in_memory(math.prod(map(int, shape)), "The simulated data")
    planned = plan_faults(faults or {}, n_tools, n_cuts)
    columns = {name: _per_cut(name, v, n_tools, n_cuts) for name, v in (conditions or {}).items()}
    load, pace = np.ones((2, n_rows))
    for name, values in columns.items():
        usual, load_power, pace_power = CONDITIONS[name]
        load *= (values / usual) ** load_power
        pace *= (values / usual) ** pace_power
    speeds = columns.get("rpm", np.full(n_rows, RPM))

    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    cutters = [Cutter(rng, own) for own in pace.reshape(n_tools, n_cuts)]
    wear = np.concatenate([cutter.wear for cutter in cutters])
    tool, earlier_cuts = np.divmod(np.arange(n_rows), n_cuts)
    # The start and end of the entry, then of the exit.
    shares = rng.uniform([0.04, 0.12, 0.82, 0.92], [0.08, 0.18, 0.88, 0.96], (n_rows, 4))
    corners = (shares * n_times).astype(int)
    generators = rng.spawn(n_rows)  # one a cut, so that threads may finish in any order
    times = np.arange(n_times)
    data = np.empty(shape, np.float32)

    def record(row: int) -> None:
        own = dict(planned[row])
        overload = np.ones(n_times)
        if "breakage" in own:
            was_broken = earlier_cuts[row] and "breakage" in dict(planned[row - 1])
            overload[0 if was_broken else n_times // 2 :] = BROKEN_LOAD
        data[row] = cutters[tool[row]].record(
            wear[row],
            generators[row],
            fs=fs,
            turns=speeds[row] / 60 * times / fs,
            engagement=np.interp(times, corners[row], [0, 1, 1, 0]) * ("no cut" not in own),
            load=load[row] * overload,
            is_chipped="chipped" in own,
        )
        for fault, channels in planned[row]:
            if fault in SENSOR_FAULTS:
                data[row, channels] = spoil(data[row, channels], fault)

    map_threads(record, range(n_rows))
    extra: dict[str, Any] = {"conditions": list(columns)} if columns else {}
    if faults is not None:
        extra["faults"] = fault_table(planned)
    return make_bunch(
        data,
        pd.DataFrame({"tool": tool, "age": earlier_cuts + 1.0, **columns}),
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
    values = np.ravel(given).astype(float)
    n_rows = n_tools * n_cuts
    if len(values) not in (1, n_tools, n_rows) or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"The condition {name!r} takes positive numbers: one, one for each of the {n_tools} "
            f"tools, or one for each of the {n_rows} cuts; got {given!r}."
        )
    return values.repeat(n_rows // len(values))
