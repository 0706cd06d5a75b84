"""Samples that remember their rate and channels, so that a model can refuse the wrong ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class ChannelName(str):
    """A name that the user gave to a channel, which the files themselves call `source`."""

    source: str

    def __new__(cls, name: str, source: str | None = None) -> Self:
        self = super().__new__(cls, name)
        self.source = str(name if source is None else source)
        return self


class Origin(NamedTuple):
    """What a segmenter left behind of a recording, as far as the inspector needs it."""

    # Each channel's extremes in a sample of all of it: a sound sensor may rest in the steady part.
    top: np.ndarray
    bottom: np.ndarray
    # The rest of the pass: a tool may break just where steady cutting ends.
    after: np.ndarray


class Recording(np.ndarray):
    """An array of shape ``(n_channels, n_times)`` with its rate and channel names, where known.

    The array carries them, and not the table around it, so they survive any join or selection of
    rows, and leave with the samples when those are replaced. Indexing may thin out or reorder the
    samples, and so gives an array that knows neither.
    """

    fs: float | None = None
    channel_names: Sequence[str] | None = None
    # For a segmenter's output, one for each cut that the array holds.
    origins: Sequence[Origin] = ()
    # For a windower's output, which has an axis of windows before that of the channels.
    is_windowed: bool = False

    def __array_finalize__(self, source: Any) -> None:
        super().__array_finalize__(source)
        if isinstance(source, Recording) and source.shape == self.shape:
            self.fs = source.fs  # not the names: the channels may have been mixed or swapped

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.shape == self.shape:
            return as_recording(np.asarray(array), self.fs, None)
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return self.view(np.ndarray)[key]

    def __reduce_ex__(self, protocol: Any) -> tuple:
        facts = self.fs, self.channel_names, self.origins, self.is_windowed
        return as_recording, (np.asarray(self), *facts)

    # Without NumPy's own method, a deep copy goes through the one above.
    __deepcopy__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class MappedRecording(Recording, np.memmap):
    """A recording whose samples stay in a file."""

    def __getitem__(self, key: Any) -> Any:
        part = self.view(np.memmap)[key]
        # joblib would send a plain memmap itself, and garbles one that is reversed or transposed.
        return as_recording(part, None, None) if isinstance(part, np.memmap) else part


def as_recording(
    samples: np.ndarray,
    fs: float | None,
    channel_names: Sequence[str] | None,
    origins: Sequence[Origin] = (),
    is_windowed: bool = False,
) -> Recording:
    """Return a view of `samples` that knows its rate and channels."""
    recording = samples.view(MappedRecording if isinstance(samples, np.memmap) else Recording)
    recording.fs = fs
    recording.channel_names = channel_names
    recording.origins = origins
    recording.is_windowed = is_windowed
    return recording
