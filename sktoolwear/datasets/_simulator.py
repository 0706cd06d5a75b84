"""A simulator of milling cutters' lives."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import iirpeak, lfilter
from sklearn.utils import Bunch, check_random_state

from .._base import COUNT, POSITIVE, check_fits_in_memory, map_threads
from .._compat import Interval, validate_params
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
    random_state : int, RandomState or None, default=None
        Decides everything.

    Returns
    -------
    Bunch
        ``data`` of shape ``(n_tools * n_cuts, 7, n_times)``, ``target``, ``wear``, ``groups``,
        ``fs``, ``channel_names``, ``DESCR`` and ``frame``; also ``rpm``, ``n_teeth`` and
        ``bounds``, the true ``(start, stop)`` of each steady part in samples.

    Examples
    --------
    >>> from sktoolwear.datasets import make_milling
    >>> make_milling(n_tools=2, n_cuts=5, random_state=0).data.shape
    (10, 7, 25000)
    """
    shape = (n_tools * n_cuts, len(CHANNELS), max(16, round(fs * duration)))
    check_fits_in_memory(int(np.prod(shape, dtype=float)), "The simulated data")
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    tools = [_Tool(rng, n_cuts) for _ in range(n_tools)]
    wear = np.concatenate([tool.wear for tool in tools])
    # The start and end of the entry, then of the exit.
    shares = rng.uniform([0.04, 0.12, 0.82, 0.92], [0.08, 0.18, 0.88, 0.96], (shape[0], 4))
    corners = (shares * shape[2]).astype(int)
    data, generators = np.empty(shape, np.float32), rng.spawn(shape[0])

    def record(row: int) -> None:
        engagement = np.interp(np.arange(shape[2]), corners[row], [0, 1, 1, 0])
        data[row] = tools[row // n_cuts].cut(wear[row], engagement, fs, generators[row])

    map_threads(record, range(shape[0]))
    tool, age = np.divmod(np.arange(shape[0]), n_cuts)
    return make_bunch(
        data,
        pd.DataFrame({"tool": tool, "age": age + 1.0}),
        wear=wear,
        thresholds=THRESHOLDS,
        fs=float(fs),
        channel_names=CHANNELS,
        description=DESCRIPTION,
        rpm=RPM,
        n_teeth=N_TEETH,
        bounds=corners[:, 1:3],
    )


class _Tool:
    """One cutter and its set-up."""

    def __init__(self, rng: np.random.Generator, n_cuts: int) -> None:
        life = np.arange(1, n_cuts + 1) / n_cuts * rng.uniform(0.85, 1.1)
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
        self, wear: float, engagement: np.ndarray, fs: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Return one recording."""
        apparent = wear * self.apparent_wear * rng.lognormal(0, 0.03)
        mean, spread = (
            self.gains * [np.interp(apparent, WEAR_KNOTS, row) for row in table]
            for table in (MEANS, SPREADS)
        )
        turn = 2 * np.pi * (RPM / 60 * np.arange(len(engagement)) / fs + rng.random())
        turn = (turn % (2 * np.pi)).astype(np.float32)
        teeth = np.sin(N_TEETH * turn + np.array([[0], [1.2], [2.1]], np.float32)).clip(0) ** 2
        pulses = teeth * (1 + np.float32(self.run_out) * np.cos(turn))
        pulses = (pulses - 0.25) / 0.354

        signal = rng.standard_normal((len(CHANNELS), len(engagement)), dtype=np.float32)
        idle_noise = 0.08 * SPREADS[:, :1] * rng.standard_normal(signal.shape, dtype=np.float32)
        ringing = lfilter(*iirpeak(min(self.resonance, 0.35 * fs), 6, fs), signal[3:6])
        signal[3:6] = 0.8 * ringing / ringing.std() + 0.4 * signal[3:6] + 0.45 * pulses
        signal[:3] = pulses + 0.2 * signal[:3]
        signal[6] = 0.7 * pulses[0] + 0.7 * np.abs(signal[6])
        signal = engagement * (mean[:, None] + spread[:, None] * signal) + idle_noise
        signal[6] = np.abs(signal[6])
        return signal
