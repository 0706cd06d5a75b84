"""PyWavelets' continuous wavelets, as the transform needs them: in the frequency domain."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pywt

# The transform ignores the frequencies and times where a wavelet is this far below its peak.
BAND_FLOOR = 2e-4
REACH_FLOOR = 3e-3
TABLE_SIZE = 2**16
# PyWavelets' centre frequency is kept where it places a tone this well.
CENTRE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class WaveletSpectrum:
    """A mother wavelet's Fourier transform and its extent, at scale one."""

    # A table with frequency zero in the middle. An entry's imaginary part is the rise to the next,
    # so that one look-up serves an interpolation.
    gains: np.ndarray
    step: float  # the frequency between its entries
    centre: float  # a tone of this frequency is brightest at scale one
    band: tuple[float, float]
    bandwidth: float
    reach: float
    duration: float

    def filters(self, scales: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """Interpolate the gain at each frequency, with a row for each scale."""
        entries = np.outer(np.float32(scales / self.step), frequencies)
        below = np.floor(entries)
        entries -= below
        below += len(self.gains) // 2
        found = self.gains.take(below.astype(np.intp), mode="clip")
        entries *= found.imag
        entries += found.real
        return entries.astype(np.complex64)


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
    table = np.pad(gains[2:-2], 2)
    return WaveletSpectrum(
        (table + 1j * np.diff(table, append=0)).astype(np.complex64),
        step=float(frequencies[1] - frequencies[0]),
        centre=nominal if abs(nominal / brightest - 1) < CENTRE_TOLERANCE else brightest,
        band=(inside[0], inside[-1]),
        bandwidth=_spread(frequencies, gains**2),
        reach=np.abs(times[size > REACH_FLOOR * size.max()]).max(),
        duration=_spread(times, size**2),
    )


def _spread(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
