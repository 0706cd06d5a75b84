"""A simulated cutter: how it wears, and what the sensors record of it."""

import numpy as np
from scipy.signal import iirpeak, lfilter

from ._phm2010 import CHANNELS, N_TEETH

FORCES = slice(3)
VIBRATIONS = slice(3, 6)
EMISSION = -1
CHIPPED_RUN_OUT = 0.6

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


class Cutter:
    """One cutter and its set-up. `pace` has each cut's rate of wear, where 1 is usual."""

    def __init__(self, rng: np.random.Generator, pace: np.ndarray) -> None:
        life = pace.cumsum() / len(pace) * rng.uniform(0.85, 1.1)  # the share that is used up
        running_in = rng.uniform(0.045, 0.06) * (1 - np.exp(-life / 0.12))
        steady = rng.uniform(0.04, 0.06) * life
        accelerating = rng.uniform(0.05, 0.1) * life**4
        self.wear = 0.03 + running_in + steady + accelerating
        self.gains = rng.lognormal(0, 0.2, len(CHANNELS))
        self.run_out = rng.uniform(0.05, 0.25)
        self.resonance = rng.uniform(1900, 2500)
        # A chipped or coated edge loads the machine as if it were more or less worn.
        self.apparent_wear = rng.lognormal(0, 0.06)

    def record(
        self,
        wear: float,
        rng: np.random.Generator,
        *,
        fs: float,
        turns: np.ndarray,
        engagement: np.ndarray,
        load: np.ndarray,
        is_chipped: bool,
    ) -> np.ndarray:
        """Return one cut's recording. The arrays have a value for each sample."""
        apparent = wear * self.apparent_wear * rng.lognormal(0, 0.03)
        mean, spread = (
            self.gains * [np.interp(apparent, WEAR_KNOTS, row) for row in table]
            for table in (MEANS, SPREADS)
        )

        # A tooth pushes for half of its period, at another phase along each axis.
        angle = 2 * np.pi * (turns + rng.random())
        angle = (angle % (2 * np.pi)).astype(np.float32)
        teeth = np.sin(N_TEETH * angle + np.array([[0], [1.2], [2.1]], np.float32)).clip(0) ** 2
        run_out = self.run_out + CHIPPED_RUN_OUT * is_chipped
        pulses = teeth * (1 + np.float32(run_out) * np.cos(angle))
        pulses = (pulses - 0.25) / 0.354  # the mean and the standard deviation of max(sin, 0)²

        noise = rng.standard_normal((len(CHANNELS), len(turns)), dtype=np.float32)
        idle_noise = 0.08 * SPREADS[:, :1] * rng.standard_normal(noise.shape, dtype=np.float32)
        ringing = lfilter(*iirpeak(min(self.resonance, 0.35 * fs), Q=6, fs=fs), noise[VIBRATIONS])
        shapes = np.empty_like(noise)
        shapes[FORCES] = pulses + 0.2 * noise[FORCES]
        shapes[VIBRATIONS] = 0.8 * ringing / ringing.std() + 0.4 * noise[VIBRATIONS] + 0.45 * pulses
        shapes[EMISSION] = 0.7 * pulses[0] + 0.7 * np.abs(noise[EMISSION])

        signal = engagement * (mean[:, None] + spread[:, None] * shapes)
        signal[FORCES] *= load
        signal[FORCES.stop :] *= np.sqrt(load)
        signal += idle_noise
        signal[EMISSION] = np.abs(signal[EMISSION])  # an RMS
        return signal
