"""Decide which of a tool's cuts and channels can be trusted."""

from dataclasses import replace

import numpy as np

from .._core.stored import StoredComponent
from ..inspection import SensorRanges
from ._channels import channels_of
from ._cuts import SmoothedCuts, SortedCuts
from ._findings import SENSOR, Findings
from ._jobs import KnownJobs
from ._load import LoadWatch
from ._reader import TableReader


class FaultDetector(StoredComponent, kind="fault detector"):
    """What is usual for the training tools. What is not gets a finding, and counts as missing."""

    jobs: KnownJobs
    ranges: SensorRanges
    load: LoadWatch

    def __init__(self, cuts: SortedCuts, reader: TableReader) -> None:
        channels, channel_of = channels_of(reader.features)
        self.jobs = KnownJobs(cuts)
        # The ranges of all cuts find the faulty ones, and are then learnt again without those.
        self.ranges = SensorRanges(cuts.features, channels, channel_of, cuts.tool, _previous(cuts))
        sound = replace(cuts, features=self._sound_channels(cuts, Findings.none(len(cuts.tool))))
        self.ranges = SensorRanges(
            sound.features, channels, channel_of, cuts.tool, _previous(sound)
        )
        self.load = LoadWatch(sound, self.ranges, reader.life, self.jobs.typical_step)

    def apply(self, cuts: SortedCuts, reader: TableReader) -> tuple[SmoothedCuts, Findings]:
        """Return the tools' histories without what is faulty, and what was found."""
        found = Findings.none(len(cuts.tool))
        conditions = self.jobs.check_conditions(cuts, reader.condition_columns, found)
        age = self.jobs.check_ages(cuts, reader.age, found)
        cuts = replace(cuts, features=self._sound_channels(cuts, found))
        cuts = replace(cuts, features=self.load.check_level(cuts, self.ranges, found))
        features, begins = self.load.check_jumps(cuts, self.ranges, found)
        cuts = replace(cuts, age=age, conditions=conditions, features=features)
        return reader.follow(cuts, begins), found

    def _sound_channels(self, cuts: SortedCuts, found: Findings) -> np.ndarray:
        # Where CutInspector has seen the samples, SignalFeatures has emptied the faulty channels.
        for row, finding in enumerate(cuts.inspection):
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


def _previous(cuts: SortedCuts) -> np.ndarray:
    return cuts.previous("features", cuts.features)
