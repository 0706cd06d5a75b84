"""The step that inspects cuts."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import OutlierMixin

from .._core.checks import COUNT, POSITIVE, check_labelled
from .._core.collection import CutCollection
from .._core.compat import StrOptions
from .._core.resources import map_threads
from .._core.tables import INSPECTION, object_array
from .._core.transformer import SampleTransformer
from ._limits import Limits
from ._measures import SPIKE_WIDTH, Gauge, Measures
from ._sensors import MAX_FAULTY_SHARE, listed
from ._spikes import bridge, surroundings

MAX_REFERENCES = 300
# A cut is unfamiliar this many times farther from the training cuts than they are from each other,
NOVELTY_MARGIN = 4.0
# and no nearer than this, in logarithms.
MIN_DISTANCE = 0.5
# A rise within a cut is at least this factor,
MIN_RISE = 1.35
# and in logarithms this many times a large one in training.
RISE_MARGIN = 1.5
# It shows on more than this share of the channels.
RISING_SHARE = 0.2
LARGE_RISE_QUANTILE = 0.98

# Under a cut's position: its status, the detail, and the channels that count as missing.
Findings = dict[int, dict[str, Any]]


class CutInspector(OutlierMixin, SampleTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Find cuts with a faulty sensor, cuts in air, and cuts unlike those seen so far.

    It learns from cuts without labels, of which up to 15% may be faulty. Alone it is a novelty
    detector. As a step it removes lone spikes, refuses what cannot be a sound cut, and warns of the
    cuts that are doubtful.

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
        With ``"raise"``, `transform` refuses a cut in which a channel has lost the signal that it
        always had, or is off by orders of magnitude; `fit_transform` refuses none. ``"mark"``
        repairs, refuses and warns of nothing: it adds the column ``inspection`` to a frame, for
        :class:`SignalFeatures` and the trackers.

    Attributes
    ----------
    offset_ : float
        The score below which a cut is an outlier.
    references_ : ndarray of shape (n_references, n_channels * n_bands)
        The logarithmic spectra of sound training cuts.

    Notes
    -----
    A channel is faulty if its size or its swing is 6 times below that of the training cuts, if it
    is 100 times louder, if it clips or stands still far more than they do, or if it has a lone
    spike. A cut scores minus its distance to the nearest reference, the RMS difference of their
    logarithmic amplitudes; a fault adds twice `offset_`.

    A refusal takes a size 100 times outside the range of all training cuts, faulty ones included.
    Where those differ by a factor ``r`` of over 5, it takes ``max(500 / r, 6)`` times.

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

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        """Learn what is usual. `y` is only checked for gaps."""
        self._learn(cuts, y)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X`, and return its cuts, without their spikes or marked."""
        cuts = self._read_training(X)
        measures, findings, rises = self._learn(cuts, y)
        if self.on_fault == "mark":
            return self._mark(cuts, findings, rises)
        _warn(cuts, findings, "were learnt from")
        return self._repair(cuts, measures)

    def transform(self, X: Any) -> Any:
        """Return the cuts without their spikes; for other faults, see `on_fault`."""
        cuts = self._read_fitted(X)
        measures = self._measures(cuts)
        findings = self._findings(measures)
        if self.on_fault == "mark":
            return self._mark(cuts, findings, self._rises(cuts))
        if refused := self.limits_.ranges.describe(self.limits_.certain(measures)):
            raise ValueError(
                f"{_listed(cuts, refused)} Check the sensors and their units, or leave such cuts "
                'out. For a recipe, model["inspect"].inspect(model[:1].transform(X)) lists them.'
            )
        _warn(cuts, self._with_novelty(cuts, findings)[1], "were answered")
        return self._repair(cuts, measures)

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
        cuts = self._read_fitted(X)
        findings = self._judge(cuts)[1]
        sound = _finding("ok", "")
        table = [findings.get(row, sound) for row in range(len(cuts))]
        return pd.DataFrame(table, columns=["status", "detail"], index=cuts.index)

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

    def _learn(self, cuts: CutCollection, y: Any) -> tuple[Measures, Findings, np.ndarray]:
        """Fit, and return the cuts' measures, findings and rises."""
        given = cuts.channel_names if self.channel_names is None else self.channel_names
        n_channels = self.n_channels_in_
        names = [f"ch{i}" for i in range(n_channels)] if given is None else [*map(str, given)]
        if len(names) != n_channels:
            raise ValueError(f"channel_names must give {n_channels} names; got {names}.")
        # Trackers take cuts without a label. A classifier would learn a class "nan".
        if y is not None and self.on_fault == "raise":
            check_labelled(y)

        self.gauge_ = Gauge()
        measures = self._measures(cuts)
        self.limits_ = Limits(measures, names)
        findings = self._findings(measures)

        rises = (
            self._rises(cuts) if self.on_fault == "mark" else np.full(measures.size.shape, np.inf)
        )
        large = np.quantile(rises, LARGE_RISE_QUANTILE, axis=0, method="lower")
        self.most_rise_ = np.maximum(MIN_RISE, large**RISE_MARGIN)
        self.rising_share_ = RISING_SHARE

        sound = [row for row in range(len(cuts)) if row not in findings] or range(len(cuts))
        profiles = self._profiles(cuts, sound[:: 1 + len(sound) // MAX_REFERENCES])
        to_nearest = np.sort(_distances(profiles, profiles))[:, min(1, len(profiles) - 1)]
        usual = np.quantile(to_nearest, 1 - MAX_FAULTY_SHARE)
        self.offset_ = -max(MIN_DISTANCE, NOVELTY_MARGIN * usual)
        self.references_ = profiles[to_nearest <= -self.offset_]
        return measures, findings, rises

    def _measures(self, cuts: CutCollection) -> Measures:
        def measure(span: slice) -> np.ndarray:
            batch = cuts.read(span)
            values = self.gauge_.measure(batch.reshape(-1, batch.shape[-1]))
            return np.reshape(values, (-1, *batch.shape[:2]))  # (n_measures, n_cuts, n_channels)

        measures = Measures(*np.concatenate(map_threads(measure, cuts.spans()), axis=1))
        for row, origin in cuts.origins.items():
            measures.top[row] = np.maximum(measures.top[row], origin.top)
            measures.bottom[row] = np.minimum(measures.bottom[row], origin.bottom)
        return measures

    def _rises(self, cuts: CutCollection) -> np.ndarray:
        origins = map(cuts.origins.get, range(len(cuts)))
        return np.array(list(map(self.gauge_.rise_within, cuts.items, origins)))

    def _profiles(self, cuts: CutCollection, chosen: Sequence[int]) -> np.ndarray:
        speeds = [None] * len(cuts) if self.rpm is None else cuts.per_cut(self.rpm, "rpm")
        profile = self.gauge_.profile
        each = [profile(cuts.items[row], self.fs, speeds[row], self.n_teeth) for row in chosen]
        return np.array(each)

    def _findings(self, measures: Measures) -> Findings:
        """Return the cuts in air or with a faulty sensor."""
        limits = self.limits_
        faults = limits.doubtful(measures)
        is_faulty = np.any([*faults.values()], axis=0)
        in_air = {"far quieter than in a usual cut": limits.in_air(measures)}
        findings = {}
        for row, detail in limits.ranges.describe(faults).items():
            findings[row] = _finding("sensor", detail, np.flatnonzero(is_faulty[row]))
        for row, detail in limits.ranges.describe(in_air).items():
            findings[row] = _finding("no cut", detail, range(self.n_channels_in_))
        return findings

    def _judge(self, cuts: CutCollection) -> tuple[np.ndarray, Findings]:
        return self._with_novelty(cuts, self._findings(self._measures(cuts)))

    def _with_novelty(self, cuts: CutCollection, findings: Findings) -> tuple[np.ndarray, Findings]:
        """Return the scores, and the findings with the unfamiliar cuts added."""
        profiles = self._profiles(cuts, range(len(cuts)))
        distances = _distances(profiles, self.references_)
        scores = -distances.min(axis=1)
        unfamiliar = {
            row: self._largest_change(profiles[row] - self.references_[distances[row].argmin()])
            for row in np.flatnonzero(scores < self.offset_).tolist()
        }
        scores[list(findings)] += 2 * self.offset_
        return scores, unfamiliar | findings

    def _largest_change(self, change: np.ndarray) -> dict[str, Any]:
        largest = np.abs(change).argmax()
        channel, band = divmod(largest, len(change) // self.n_channels_in_)
        top = self.fs / 2 ** (band + 1)
        factor = np.exp(change[largest])
        where = f"at spindle order {band + 1}" if self.rpm else f"from {top / 2:g} to {top:g} Hz"
        name = self.limits_.ranges.channels[channel]
        return _finding("unfamiliar", f"{name} has {factor:.3g} times its usual amplitude {where}")

    def _mark(self, cuts: CutCollection, findings: Findings, rises: np.ndarray) -> pd.DataFrame:
        if not isinstance(source := cuts.pandas_source, pd.DataFrame):
            raise TypeError('on_fault="mark" adds a column, so X must be a frame of cuts.')
        rose = rises > self.most_rise_
        rose &= rose.mean(axis=1, keepdims=True) > self.rising_share_
        words = "suddenly louder within the cut: look at the edge"
        for row, detail in self.limits_.ranges.describe({words: rose}).items():
            findings.setdefault(row, _finding("breakage", detail))
        frame = source.copy(deep=False)
        frame[INSPECTION] = object_array(list(map(findings.get, range(len(cuts)))))
        return frame

    def _repair(self, cuts: CutCollection, measures: Measures) -> Any:
        outputs: Any = cuts.items
        spiked = np.argwhere(self.limits_.is_spiked(measures))
        if isinstance(outputs, list):
            outputs = [cut.astype(np.float32, copy=False) for cut in outputs]
        else:
            outputs = outputs.astype(np.float32, copy=len(spiked) > 0)
        for row, channel in spiked:
            cut = np.array(outputs[row])
            distance = np.abs(cut[channel] - measures.centre[row, channel])
            height = np.maximum(
                2 * surroundings(distance, width=SPIKE_WIDTH), measures.lone[row, channel]
            )
            bridge(cut[channel], distance > height)
            outputs[row] = cut
        return self._wrap(cuts, outputs)


def _finding(status: str, detail: str, missing: Any = ()) -> dict[str, Any]:
    return {"status": status, "detail": detail, "channels": list(map(int, missing))}


def _warn(cuts: CutCollection, findings: Findings, outcome: str) -> None:
    if findings:
        details = {row: findings[row]["detail"] for row in sorted(findings)}
        warnings.warn(
            f"{len(details)} of {len(cuts)} cuts are doubtful, and {outcome} all the same. "
            f"{_listed(cuts, details)} CutInspector.inspect lists them as a table.",
            stacklevel=3,
        )


def _listed(cuts: CutCollection, details: dict[int, str]) -> str:
    return listed([f"{cuts.name(row)}: {detail}." for row, detail in details.items()], " ")


def _distances(profiles: np.ndarray, references: np.ndarray) -> np.ndarray:
    return cdist(profiles, references) / np.sqrt(profiles.shape[1])
