"""The step that inspects cuts."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import OutlierMixin

from .._base import COUNT, POSITIVE, SampleTransformer, map_threads
from .._checks import check_labelled
from .._compat import StrOptions
from .._containers import INSPECTION, object_array
from .._rows import Rows
from ._limits import Faults, Limits
from ._measures import Measures, measure, profile, rise_within, sample_of

MAX_REFERENCES = 300
# A cut is unfamiliar this many times farther from the training cuts than they are from each other,
# and no nearer than this, in logarithms.
NOVELTY_MARGIN, MIN_DISTANCE = 3.0, 0.5
# A rise within a cut is at least this factor, and in logarithms this many times a large one in
# training. It shows on more than this share of the channels.
MIN_RISE, RISE_MARGIN, RISING_SHARE = 1.35, 1.5, 0.2
# Channels that correlate this closely can stand in for each other.
TWIN_CORRELATION = 0.98
WORDS = Faults(
    dead="is dead",
    stuck="is stuck at one value",
    too_quiet="is far quieter than in training: dead, or in another unit",
    too_loud="is far louder than in training: in another unit, or disturbed",
    clipped="is clipped",
    spiked="has spikes",
)  # type: ignore[arg-type]


class CutInspector(OutlierMixin, SampleTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Find cuts with a faulty sensor, cuts in air, and cuts unlike those seen so far.

    It learns from cuts without labels, of which up to 15% may be faulty. Alone it is a novelty
    detector. As a step it removes spikes, and keeps other faults from the model.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    rpm : float or str, default=None
        Spindle speed in revolutions a minute, or the frame's column that holds it. Cuts are then
        compared at the spindle's orders, where a chipped edge shows, and otherwise in octaves.
    n_teeth : int, default=None
        The cutter's number of teeth. The orders reach at least one past it.
    channel_names : list of str, default=None
        The channels' names in findings; ``None`` takes the recordings' own.
    on_fault : {"raise", "mark"}, default="raise"
        What `transform` does with a cut that it cannot repair. ``"mark"`` adds the column
        ``inspection`` to a frame, for :class:`SignalFeatures` and the trackers. `fit_transform`
        never raises: it gives a lost channel noise of the usual size.

    Attributes
    ----------
    offset_ : float
        The score below which a cut is an outlier.
    references_ : ndarray of shape (n_references, n_channels * n_bands)
        The logarithmic spectra of sound training cuts.

    Notes
    -----
    A channel is faulty if its size, its flat stretches, its samples at one extreme or its largest
    excursion lie far outside those of the training cuts. A cut without a fault scores minus its
    distance to the nearest reference: the RMS difference of their logarithmic amplitudes.

    Examples
    --------
    >>> from sktoolwear import CutInspector
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=2, n_cuts=12, random_state=0)
    >>> inspector = CutInspector(cuts.fs).fit(cuts.frame)
    >>> cuts.data[5, 1] = 0
    >>> inspector.inspect(cuts.frame[4:6]).to_dict("list")
    {'status': ['ok', 'sensor'], 'detail': ['', 'force_y is dead']}
    """

    limits_: Limits
    names_: list[str]
    most_rise_: np.ndarray
    usual_: np.ndarray
    twins_: np.ndarray
    is_unreliable_: np.ndarray
    references_: np.ndarray
    offset_: float
    _parameter_constraints = {
        "fs": [POSITIVE],
        "rpm": [POSITIVE, str, None],
        "n_teeth": [COUNT, None],
        "channel_names": ["array-like", None],
        "on_fault": [StrOptions({"raise", "mark"})],
    }

    def __init__(
        self,
        fs: float,
        rpm: float | str | None = None,
        n_teeth: int | None = None,
        *,
        channel_names: list[str] | None = None,
        on_fault: str = "raise",
    ) -> None:
        self.fs = fs
        self.rpm = rpm
        self.n_teeth = n_teeth
        self.channel_names = channel_names
        self.on_fault = on_fault

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is usual. `X` is the cuts, and `y` is ignored."""
        self._learn(self._read_and_fit(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X`, and return its cuts, repaired or marked."""
        if y is not None and self.on_fault == "raise":
            check_labelled(y)  # scikit-learn would make a class "nan" of a gap among text labels
        rows = self._read_and_fit(X)
        return self._hand_on(rows, self._learn(rows), refuse=False)

    def transform(self, X: Any) -> Any:
        """Return the cuts without their spikes; for other faults, see `on_fault`."""
        rows = self._read_fitted(X)
        return self._hand_on(rows, _measures_of(rows), refuse=True)

    def inspect(self, X: Any) -> pd.DataFrame:
        """Say what is wrong with each cut.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts.

        Returns
        -------
        DataFrame
            ``status`` is ``"ok"``, ``"sensor"``, ``"no cut"`` or ``"unfamiliar"``, and ``detail``
            names the channel and the finding.
        """
        rows = self._read_fitted(X)
        table = pd.DataFrame(self._judge(rows)[1], columns=["status", "detail"], index=rows.index)
        return table.fillna({"status": "ok", "detail": ""})

    def score_samples(self, X: Any) -> np.ndarray:
        """Return a score for each cut, which is higher for a usual one."""
        return self._judge(self._read_fitted(X))[0]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the score less `offset_`: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Return 1 for each usual cut, and -1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the input's columns, and ``inspection`` if it is added."""
        names = super().get_feature_names_out(input_features)
        return np.append(names, INSPECTION) if self.on_fault == "mark" else names

    def _fit(self, rows: Rows) -> None:
        given = rows.channel_names if self.channel_names is None else self.channel_names
        n_channels = self.n_channels_in_
        self.names_ = [f"ch{i}" for i in range(n_channels)] if given is None else [*map(str, given)]
        if len(self.names_) != n_channels:
            raise ValueError(f"channel_names must give {n_channels} names; got {self.names_}.")

    def _learn(self, rows: Rows) -> Measures:
        cuts = _measures_of(rows)
        self.limits_ = Limits(cuts)
        faults = self.limits_.faults(cuts)
        if self.on_fault == "mark":
            large = np.quantile(_rises_of(rows), 0.98, axis=0, method="lower")
            self.most_rise_ = np.maximum(MIN_RISE, large**RISE_MARGIN)
        self.is_unreliable_ = faults.is_lost.any(axis=0)
        self.usual_ = np.median([cuts.centre, cuts.swing], axis=1)
        is_sound = ~np.any(faults, axis=(0, 2))
        sound = np.flatnonzero(is_sound | ~is_sound.any())
        chosen = sound[np.unique(np.linspace(0, len(sound) - 1, MAX_REFERENCES, dtype=int))]
        self.twins_ = _twins([rows.items[row] for row in chosen[:: 1 + len(chosen) // 8]])
        self.references_ = self._profiles(rows, chosen)
        apart = np.sort(_distances(self.references_, self.references_))[:, min(1, len(chosen) - 1)]
        self.offset_ = -max(MIN_DISTANCE, NOVELTY_MARGIN * float(np.quantile(apart, 0.85)))
        self.references_ = self.references_[apart <= -self.offset_]
        return cuts

    def _profiles(self, rows: Rows, chosen: Any) -> np.ndarray:
        speeds = [None] * len(rows) if self.rpm is None else rows.per_cut(self.rpm, "rpm")
        profiles = [profile(rows.items[i], self.fs, speeds[i], self.n_teeth) for i in chosen]
        return np.reshape(profiles, (len(profiles), -1))

    def _judge(self, rows: Rows) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """Return the scores and the findings, novelty included."""
        findings = [found or {} for found in self._findings(_measures_of(rows))]
        profiles = self._profiles(rows, range(len(rows)))
        distances = _distances(profiles, self.references_)
        scores = -distances.min(axis=1) + self.offset_ * np.array(list(map(bool, findings))) * 2
        for row in np.flatnonzero(scores < self.offset_):
            change = profiles[row] - self.references_[distances[row].argmin()]
            channel, band = divmod(int(np.abs(change).argmax()), len(change) // len(self.names_))
            where = f"below {self.fs / 2 ** (band + 1):g} Hz"
            where = where if self.rpm is None else f"at spindle order {band + 1}"
            factor = np.exp(change[np.abs(change).argmax()])
            detail = f"{self.names_[channel]} has {factor:.2g} times its usual amplitude {where}"
            findings[row] = findings[row] or {"status": "unfamiliar", "detail": detail}
        return scores, findings

    def _findings(
        self, cuts: Measures, rises: np.ndarray | bool = False
    ) -> list[dict[str, Any] | None]:
        """Return for each cut its status, detail and channels that count as missing; or None."""
        faults, in_air = self.limits_.faults(cuts), self.limits_.in_air(cuts)
        is_faulty, rises = np.any(faults, axis=0), np.broadcast_to(rises, in_air.shape)
        findings: list[dict[str, Any] | None] = [None] * len(is_faulty)
        for row in np.flatnonzero((is_faulty | in_air | rises).any(axis=1)):
            missing = np.flatnonzero(is_faulty[row]).tolist()
            if in_air[row].any():
                status, missing = "no cut", list(range(len(self.names_)))
                parts = [(in_air[row], "is far quieter than in any training cut")]
            elif missing:
                status = "sensor"
                parts = [(mask[row], words) for mask, words in zip(faults, WORDS, strict=True)]
            else:
                status, parts = "breakage", [(rises[row], "rose within the cut: look at the edge")]
            detail = "; ".join(
                f"{', '.join(np.compress(mask, self.names_))} {words}"
                for mask, words in parts
                if mask.any()
            )
            findings[row] = {"status": status, "detail": detail, "channels": missing}
        return findings

    def _hand_on(self, rows: Rows, cuts: Measures, *, refuse: bool) -> Any:
        if self.on_fault == "mark":
            if not isinstance(frame := rows.pandas_source, pd.DataFrame):
                raise TypeError('on_fault="mark" adds a column, so X must be a frame of cuts.')
            rises = _rises_of(rows) > getattr(self, "most_rise_", np.inf)
            rises &= rises.mean(axis=1, keepdims=True) > RISING_SHARE
            return frame.assign(**{INSPECTION: object_array(self._findings(cuts, rises))})
        faults, in_air = self.limits_.faults(cuts), self.limits_.in_air(cuts).any(axis=1)
        lost = faults.is_lost
        has_twin = (self.twins_ >= 0) & ~lost[:, self.twins_]
        # The model can spare a few channels that have a twin, or that failed in training too.
        is_spared = (~lost | has_twin | self.is_unreliable_).all(axis=1) & (lost.mean(axis=1) < 0.3)
        if refuse and len(refused := np.flatnonzero(in_air | ~is_spared)):
            found = self._findings(cuts)[refused[0]] or {}
            more = f" So do {len(refused) - 1} more cut(s)." * (len(refused) > 1)
            raise ValueError(
                f"{rows.name(refused[0])} has the status {found['status']!r}: {found['detail']}."
                f"{more} Check the sensors, or leave out the cuts that this step's inspect lists."
            )
        outputs = rows.items
        if isinstance(outputs, list):
            outputs = [cut.astype(np.float32, copy=False) for cut in outputs]
        else:
            outputs = outputs.astype(np.float32, copy=bool(np.any(faults)))
        for row in np.flatnonzero(np.any(faults, axis=(0, 2))):
            own = Measures(*(values[row] for values in cuts))
            outputs[row] = self._repair(outputs[row], own, faults.spiked[row], lost[row])
        return self._wrap(rows, outputs)

    def _repair(
        self, cut: np.ndarray, own: Measures, spiked: np.ndarray, lost: np.ndarray
    ) -> np.ndarray:
        cut = np.array(cut)
        for channel in np.flatnonzero(spiked):
            usual = 2 * self.limits_.usual_crest[channel] * own.swing[channel]
            in_blocks = own.crest[channel] * own.swing[channel] / own.peak[channel]
            distance = np.abs(cut[channel] - own.centre[channel])
            is_spike = distance > (1.5 * in_blocks if own.peak[channel] > 1.5 else usual)
            cut[channel, is_spike] = own.centre[channel]
        centre, swing = self.usual_
        for channel in np.flatnonzero(lost):
            twin = self.twins_[channel]
            if twin >= 0 and not lost[twin]:
                shape = (cut[twin] - centre[twin]) / swing[twin]
            else:
                shape = np.random.default_rng(0).uniform(-0.55, 0.55, cut.shape[1])
            cut[channel] = centre[channel] + swing[channel] * shape
        return cut


def _measures_of(rows: Rows) -> Measures:
    def measure_span(span: slice) -> np.ndarray:
        part = rows.items[span]
        batch = np.asarray(part[0][None] if len(part) == 1 else part)
        with np.errstate(invalid="ignore", over="ignore"):
            values = measure(batch.reshape(-1, batch.shape[-1]).astype(np.float32, copy=False))
        if not np.isfinite(values).all():
            rows.read(span)  # raises, and names the place
        return values.reshape(len(values), *batch.shape[:2])

    return Measures(*np.concatenate(map_threads(measure_span, rows.spans()), axis=1))


def _rises_of(rows: Rows) -> np.ndarray:
    return np.array([rise_within(cut, rows.afters.get(i)) for i, cut in enumerate(rows.items)])


def _distances(profiles: np.ndarray, references: np.ndarray) -> np.ndarray:
    return cdist(profiles, references) / np.sqrt(profiles.shape[1])


def _twins(cuts: list[np.ndarray]) -> np.ndarray:
    """Return for each channel the one that all but repeats it, or -1."""
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = [np.atleast_2d(np.corrcoef(sample_of(cut).astype(float))) for cut in cuts]
    alike = np.median(np.nan_to_num(alike), axis=0) - np.eye(len(cuts[0]))
    return np.where(alike.max(axis=1) > TWIN_CORRELATION, alike.argmax(axis=1), -1)
