"""Decide which of a tool's cuts, channels and labels can be trusted."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent
from ..inspection import SensorRanges
from ._channels import channels_of
from ._findings import SENSOR, Findings
from ._jobs import KnownJobs
from ._load import LoadWatch
from ._reader import TableReader
from ._tracks import Cuts, Tracks

# A label this many times from its neighbours has a slipped decimal point, and a tool this many
# times from the other tools has another unit.
SLIP_FACTOR, UNIT_FACTOR = 4.0, 8.0


class Screen(StoredComponent, kind="screen"):
    """What is usual for the training tools. What is not gets a finding, and counts as missing."""

    jobs: KnownJobs
    ranges: SensorRanges
    load: LoadWatch

    def __init__(self, cuts: Cuts, reader: TableReader) -> None:
        def ranges_of(cuts: Cuts) -> SensorRanges:
            return SensorRanges(cuts.features, *channels, cuts.tool, _previous(cuts))

        channels = channels_of(reader.features)
        self.jobs, self.ranges = KnownJobs(cuts), ranges_of(cuts)
        sound = replace(cuts, features=self._sound_channels(cuts, Findings.none(len(cuts.tool))))
        self.ranges = ranges_of(sound)
        self.load = LoadWatch(sound, self.ranges, reader.life, self.jobs.typical_step)

    def apply(self, cuts: Cuts, reader: TableReader) -> tuple[Tracks, Findings]:
        """Return the tools' histories without what is faulty, and what was found."""
        found = Findings.none(len(cuts.tool))
        conditions = self.jobs.check_conditions(cuts, reader.condition_columns, found)
        age = self.jobs.check_ages(cuts, reader.age, found)
        cuts = replace(cuts, features=self._sound_channels(cuts, found))
        cuts = replace(cuts, features=self.load.check_level(cuts, self.ranges, found))
        features, begins = self.load.check_jumps(cuts, self.ranges, found)
        cuts = replace(cuts, age=age, conditions=conditions, features=features)
        return reader.follow(cuts, begins), found

    def _sound_channels(self, cuts: Cuts, found: Findings) -> np.ndarray:
        # Where CutInspector has seen the samples, SignalFeatures has emptied the faulty channels.
        for row, finding in enumerate(() if cuts.inspection is None else cuts.inspection):
            # Another job may well rise within a cut.
            excused = "breakage" if found.is_unfamiliar[row] else None
            if isinstance(finding, dict) and finding["status"] != excused:
                found.add(row, finding["status"], finding["detail"])
        faults = self.ranges.faults(cuts.features, _previous(cuts))
        faults["empty"] &= (found.severity < SENSOR)[:, None]
        is_faulty = np.any([*faults.values()], axis=0)
        for row, detail in self.ranges.describe(faults).items():
            found.add(row, "sensor", detail)
        return np.where(is_faulty[:, self.ranges.channel_of], np.nan, cuts.features)


def _previous(cuts: Cuts) -> np.ndarray:
    return cuts.previous("features", cuts.features)


def without_slipped_labels(cuts: Cuts, tools: np.ndarray) -> Cuts:
    """Drop labels that no gradual wear could give, and say so."""
    if not (cuts.wear > 0).any():
        return cuts
    wear, typical = pd.Series(cuts.wear), np.median(cuts.wear[cuts.wear > 0])
    # A zero after real wear stands for "not measured".
    wear = wear.mask((wear == 0) & (wear.groupby(cuts.tool).cummax() > typical / 4)).dropna()
    tool, age = cuts.tool[wear.index], pd.Series(cuts.age[wear.index], wear.index)
    by_tool = wear.groupby(tool)
    usual_end, usual_life = by_tool.max().median(), age.groupby(tool).max().median()
    has_lived = age.groupby(tool).transform("max") > usual_life / 2
    in_other_unit = by_tool.transform("median") > UNIT_FACTOR * usual_end
    around = by_tool.rolling(5, min_periods=1, center=True).median().to_numpy()
    # Slips in other tools' labels must not make a sound tool look too small.
    steady_end = pd.Series(around).groupby(tool).max().median()
    in_other_unit |= has_lived & (by_tool.transform("max") * UNIT_FACTOR < steady_end)
    # A last label may well be far above the one before, but not also far above the other tools'.
    ceiling = np.where(np.diff(tool, append=-1) != 0, np.fmax(around, usual_end / 2), around)
    too_high = (wear > SLIP_FACTOR * ceiling) & (wear > typical)
    too_low = (SLIP_FACTOR * wear < np.minimum(around, by_tool.shift())) & (around > typical / 2)
    sound = wear.index[~(in_other_unit | too_high | too_low)]
    if not len(slipped := np.setdiff1d(np.flatnonzero(~np.isnan(cuts.wear)), sound)):
        return cuts
    where = [
        f"{cuts.wear[r]:g} for tool {tools[cuts.tool[r]]} at age {cuts.age[r]:g}" for r in slipped
    ]
    warnings.warn(
        f"{len(slipped)} wear label(s) are far from the others, and were left out: "
        f"{'; '.join(where[:10])}. Check their unit, and mark a cut without a reading by NaN.",
        stacklevel=3,
    )
    return replace(cuts, wear=np.where(np.isin(range(len(cuts.wear)), slipped), np.nan, cuts.wear))
