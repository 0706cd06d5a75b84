"""The step that inspects cuts."""

from itertools import compress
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
from ._limits import MAX_FAULTY_SHARE, Limits
from ._measures import Gauge, Measures
from ._repair import Repairs

MAX_REFERENCES, MAX_TWIN_CUTS = 300, 8
# A cut is unfamiliar this many times farther from the training cuts than they are from each other,
# and no nearer than this, in logarithms.
NOVELTY_MARGIN, MIN_DISTANCE = 3.0, 0.5
# A rise within a cut is at least this factor, and in logarithms this many times a large one in
# training. It shows on more than this share of the channels.
MIN_RISE, RISE_MARGIN, RISING_SHARE = 1.35, 1.5, 0.2
LARGE_RISE_QUANTILE = 0.98
# A class of this many cuts, of which over this share seem faulty, is just a rare state.
MIN_CLASS_SIZE, RARE_STATE_SHARE = 3, 2 / 3
# For each of the `Faults`, what follows "is" or "are".
WORDS = {
    "dead": "dead",
    "stuck": "stuck at one value",
    "too_quiet": "far quieter than in training: dead, or in another unit",
    "too_loud": "far louder than in training: in another unit, or disturbed",
    "clipped": "clipped",
    "spiked": "spiked",
}
Finding = dict[str, Any]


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
        ``inspection`` to a frame, for :class:`SignalFeatures` and the trackers, and repairs
        nothing. `fit_transform` refuses no cut: it gives a lost channel noise of the usual size.

    Attributes
    ----------
    offset_ : float
        The score below which a cut is an outlier.
    references_ : ndarray of shape (n_references, n_channels * n_bands)
        The logarithmic spectra of sound training cuts.

    Notes
    -----
    A channel is faulty if its size, its flat stretches, its samples at one extreme or its largest
    excursion lie far outside those of the training cuts, or if it is quiet white noise where they
    are not. A cut scores minus its distance to the nearest reference, the RMS difference of their
    logarithmic amplitudes; a fault adds twice `offset_`.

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

    gauge_: Gauge
    limits_: Limits
    repairs_: Repairs
    names_: list[str]
    most_rise_: np.ndarray
    rising_share_: float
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
        """Learn what is usual from the cuts `X`. What most cuts of a class in `y` do is usual."""
        self._learn(self._read_and_fit(X), y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X`, and return its cuts, repaired or marked."""
        rows = self._read_and_fit(X)
        cuts, rises = self._learn(rows, y)
        if self.on_fault == "mark":
            return self._mark(rows, cuts, rises)
        faults = self.limits_.faults(cuts)
        return self._repair(rows, cuts, faults.spiked, faults.is_lost)

    def transform(self, X: Any) -> Any:
        """Return the cuts without their spikes; for other faults, see `on_fault`."""
        rows = self._read_fitted(X)
        cuts = self._measures(rows)
        if self.on_fault == "mark":
            return self._mark(rows, cuts, self._rises(rows))
        faults = self.limits_.faults(cuts)
        is_refused, lost = self.limits_.in_air(cuts).any(axis=1), faults.is_lost
        if lost.any():
            has_twin = self.repairs_.has_twin(lost)
            is_refused |= (self.limits_.faults(cuts, sure=True).is_lost & ~has_twin).any(axis=1)
            is_refused |= lost.mean(axis=1) >= self.repairs_.spare_share
            lost &= has_twin
        if len(refused := np.flatnonzero(is_refused)):
            found = self._findings(cuts.of(refused[:1]))[0]
            more = f" {len(refused) - 1} more cut(s) are faulty." * (len(refused) > 1)
            raise ValueError(
                f"{rows.name(refused[0])} has the status {found['status']!r}: {found['detail']}."
                f"{more} Check the sensors, or leave such cuts out. For a recipe, "
                'model["inspect"].inspect(model[:1].transform(X)) lists them.'
            )
        return self._repair(rows, cuts, faults.spiked, lost)

    def inspect(self, X: Any) -> pd.DataFrame:
        """Say what is wrong with each cut.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The cuts, prepared as in `fit`: for a recipe's step, ``model[:1].transform(X)``.

        Returns
        -------
        DataFrame
            ``status`` is ``"ok"``, ``"sensor"``, ``"no cut"`` or ``"unfamiliar"``, and ``detail``
            names the channel and the finding.
        """
        rows = self._read_fitted(X)
        table = [(one.get("status", "ok"), one.get("detail", "")) for one in self._judge(rows)[1]]
        return pd.DataFrame(table, columns=["status", "detail"], index=rows.index)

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

    def _learn(self, rows: Rows, y: Any) -> tuple[Measures, np.ndarray]:
        """Fit, and return the cuts' measures and rises."""
        self.gauge_ = Gauge()
        cuts = self._measures(rows)
        self.limits_ = Limits(cuts, np.zeros(len(rows), bool))
        is_faulty = self._is_faulty(cuts)
        # Trackers take cuts without a label, and have no classes.
        if y is not None and self.on_fault == "raise":
            is_trusted = _in_faulty_class(is_faulty, check_labelled(y))
            if is_trusted.any():
                self.limits_ = Limits(cuts, is_trusted)
                is_faulty = self._is_faulty(cuts)

        rises = self._rises(rows) if self.on_fault == "mark" else np.full(cuts.size.shape, np.inf)
        large = np.quantile(rises, LARGE_RISE_QUANTILE, axis=0, method="lower")
        self.most_rise_, self.rising_share_ = np.maximum(MIN_RISE, large**RISE_MARGIN), RISING_SHARE

        sound = np.flatnonzero(~is_faulty | is_faulty.all())
        samples = [self.gauge_.sample(rows.items[row]) for row in _some(sound, MAX_TWIN_CUTS)]
        self.repairs_ = Repairs(cuts.of(sound), samples)
        profiles = self._profiles(rows, _some(sound, MAX_REFERENCES))
        to_nearest = np.sort(_distances(profiles, profiles))[:, min(1, len(profiles) - 1)]
        usual = float(np.quantile(to_nearest, 1 - MAX_FAULTY_SHARE))
        self.offset_ = -max(MIN_DISTANCE, NOVELTY_MARGIN * usual)
        self.references_ = profiles[to_nearest <= -self.offset_]
        return cuts, rises

    def _is_faulty(self, cuts: Measures) -> np.ndarray:
        return (self.limits_.faults(cuts).is_faulty | self.limits_.in_air(cuts)).any(axis=1)

    def _measures(self, rows: Rows) -> Measures:
        def measure(span: slice) -> np.ndarray:
            part = rows.items[span]
            with np.errstate(invalid="ignore", over="ignore"):
                batch = np.asarray(part[0][None] if len(part) == 1 else part, np.float32)
                values = self.gauge_.measure(batch.reshape(-1, batch.shape[-1]))
            # The extremes show any NaN or infinity, which spares a pass over the samples.
            if not np.isfinite(values).all():
                rows.read(span)  # raises, and names the place
            return values.reshape(len(values), *batch.shape[:2])

        return Measures(*np.concatenate(map_threads(measure, rows.spans()), axis=1))

    def _rises(self, rows: Rows) -> np.ndarray:
        afters = map(rows.afters.get, range(len(rows)))
        return np.array(list(map(self.gauge_.rise_within, rows.items, afters)))

    def _profiles(self, rows: Rows, chosen: np.ndarray) -> np.ndarray:
        speeds = [None] * len(rows) if self.rpm is None else rows.per_cut(self.rpm, "rpm")
        profile = self.gauge_.profile
        each = [profile(rows.items[row], self.fs, speeds[row], self.n_teeth) for row in chosen]
        return np.reshape(each, (len(each), -1))

    def _judge(self, rows: Rows) -> tuple[np.ndarray, list[Finding]]:
        """Return the scores and the findings, novelty included."""
        findings = self._findings(self._measures(rows))
        profiles = self._profiles(rows, np.arange(len(rows)))
        distances = _distances(profiles, self.references_)
        is_faulty = np.array(list(map(bool, findings)))
        scores = 2 * self.offset_ * is_faulty - distances.min(axis=1)
        for row in np.flatnonzero((scores < self.offset_) & ~is_faulty):
            change = profiles[row] - self.references_[distances[row].argmin()]
            findings[row] = {"status": "unfamiliar", "detail": self._largest_change(change)}
        return scores, findings

    def _largest_change(self, change: np.ndarray) -> str:
        largest = int(np.abs(change).argmax())
        channel, band = divmod(largest, len(change) // len(self.names_))
        top, factor = self.fs / 2 ** (band + 1), np.exp(change[largest])
        where = f"at spindle order {band + 1}" if self.rpm else f"from {top / 2:g} to {top:g} Hz"
        return f"{self.names_[channel]} has {factor:.3g} times its usual amplitude {where}"

    def _findings(self, cuts: Measures, rose: np.ndarray | None = None) -> list[Finding]:
        """Return each cut's status, detail and channels that count as missing; if sound, none."""
        faults, in_air = self.limits_.faults(cuts), self.limits_.in_air(cuts)
        is_faulty, rose = faults.is_faulty, np.zeros_like(in_air) if rose is None else rose
        findings: list[Finding] = [{} for _ in in_air]
        for row in np.flatnonzero((is_faulty | in_air | rose).any(axis=1)):
            missing = np.flatnonzero(is_faulty[row]).tolist()
            if in_air[row].any():
                status, missing = "no cut", list(range(len(self.names_)))
                parts = [(in_air[row], "far quieter than in any training cut")]
            elif missing:
                status = "sensor"
                parts = [(getattr(faults, name)[row], words) for name, words in WORDS.items()]
            else:
                status = "breakage"
                parts = [(rose[row], "suddenly louder within the cut: look at the edge")]
            detail = "; ".join(self._say(mask, words) for mask, words in parts if mask.any())
            findings[row] = {"status": status, "detail": detail, "channels": missing}
        return findings

    def _say(self, channels: np.ndarray, words: str) -> str:
        names = list(compress(self.names_, channels))
        return f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} {words}"

    def _mark(self, rows: Rows, cuts: Measures, rises: np.ndarray) -> pd.DataFrame:
        if not isinstance(source := rows.pandas_source, pd.DataFrame):
            raise TypeError('on_fault="mark" adds a column, so X must be a frame of cuts.')
        rose = rises > self.most_rise_
        rose &= rose.mean(axis=1, keepdims=True) > self.rising_share_
        frame = source.copy(deep=False)
        frame[INSPECTION] = object_array([found or None for found in self._findings(cuts, rose)])
        return frame

    def _repair(self, rows: Rows, cuts: Measures, spiked: np.ndarray, lost: np.ndarray) -> Any:
        faulty = np.flatnonzero((spiked | lost).any(axis=1)).tolist()
        outputs: Any = rows.items
        if isinstance(outputs, list):
            outputs = [cut.astype(np.float32, copy=False) for cut in outputs]
        else:
            outputs = outputs.astype(np.float32, copy=len(faulty) > 0)
        for row in faulty:
            cut, own = np.array(outputs[row]), cuts.of(row)
            if spiked[row].any():
                beyond = np.abs(cut.T - own.centre) > self.limits_.spike_height(own)
                self.repairs_.bridge(cut, beyond[:, spiked[row]].any(axis=1))
            self.repairs_.replace(cut, lost[row])
            outputs[row] = cut
        return self._wrap(rows, outputs)


def _in_faulty_class(is_faulty: np.ndarray, y: Any) -> np.ndarray:
    """Return the cuts that seem faulty, like most of their class."""
    labels = np.asarray(y)
    if labels.shape != is_faulty.shape or not is_faulty.any():
        return np.zeros_like(is_faulty)
    classes = pd.factorize(labels)[0]
    sizes, n_faulty = np.bincount(classes), np.bincount(classes, is_faulty)
    return is_faulty & ((sizes >= MIN_CLASS_SIZE) & (n_faulty > RARE_STATE_SHARE * sizes))[classes]


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.unique(np.linspace(0, len(rows) - 1, most, dtype=int))]


def _distances(profiles: np.ndarray, references: np.ndarray) -> np.ndarray:
    return cdist(profiles, references) / np.sqrt(profiles.shape[1])
