"""PyWavelets' continuous wavelets, as the transform needs them: in the frequency domain."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pywt
import torch

# The transform ignores the frequencies and times where a wavelet is this far below its peak.
BAND_FLOOR = 2e-4
REACH_FLOOR = 3e-3
TABLE_SIZE = 2**16
# PyWavelets' centre frequency is kept where it places a tone this well.
CENTRE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class WaveletSpectrum:
    """A mother wavelet's Fourier transform and its extent, at scale one."""

    gains: np.ndarray  # a table with frequency zero in the middle
    step: float  # the frequency between its entries
    centre: float  # a tone of this frequency is brightest at scale one
    nominal_centre: float  # PyWavelets' value, which for some wavelets is far from that
    band: tuple[float, float]
    bandwidth: float
    reach: float
    duration: float

    def gain_at(self, frequencies: torch.Tensor) -> torch.Tensor:
        """Interpolate the table linearly; the gain is zero beyond it."""
        table = torch.from_numpy(self.gains).to(frequencies.device)
        half = len(table) // 2
        entries = (frequencies / self.step).clamp_(-half, half - 2)
        below = entries.floor()
        index = below.long().add_(half)
        return table.take(index).lerp_(table[1:].take(index), entries.sub_(below))


@lru_cache
def wavelet_spectrum(name: str) -> WaveletSpectrum:
    """Tabulate the wavelet that PyWavelets knows by `name`."""
    try:
        wavelet = pywt.ContinuousWavelet(name, dtype=np.float64)
    except ValueError as error:
        raise ValueError(
            f"wavelet={name!r} is not a continuous wavelet. Choose one from "
            'pywt.wavelist(kind="continuous"), such as "cmor1.5-1.0", "morl" or "mexh".'
        ) from error
    psi, times = wavelet.wavefun(length=1024)
    step = times[1] - times[0]
    frequencies = np.fft.fftshift(np.fft.fftfreq(TABLE_SIZE, step))
    spectrum = np.fft.fftshift(np.fft.fft(psi, TABLE_SIZE)) * step
    spectrum *= np.exp(-2j * np.pi * frequencies * times[0])
    # Each of these wavelets has a real spectrum but for a constant phase, which no magnitude shows.
    peak = spectrum[np.abs(spectrum).argmax()]
    gains = (spectrum * np.abs(peak) / peak).real
    inside = frequencies[np.abs(gains) > BAND_FLOOR * np.abs(peak)]
    size = np.abs(psi)
    # At scale a, a tone of frequency f has the magnitude sqrt(a) * gain(a * f).
    brightest = float(abs(frequencies[np.argmax(gains**2 * np.abs(frequencies))]))
    nominal = float(pywt.central_frequency(wavelet))
    return WaveletSpectrum(
        np.pad(gains[2:-2], 2).astype(np.float32),
        step=frequencies[1] - frequencies[0],
        centre=nominal if abs(nominal / brightest - 1) < CENTRE_TOLERANCE else brightest,
        nominal_centre=nominal,
        band=(inside[0], inside[-1]),
        bandwidth=_spread(frequencies, gains**2),
        reach=np.abs(times[size > REACH_FLOOR * size.max()]).max(),
        duration=_spread(times, size**2),
    )


def _spread(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
