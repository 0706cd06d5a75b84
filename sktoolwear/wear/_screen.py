"""Decide which of a tool's cuts, channels and labels can be trusted."""

import warnings
from dataclasses import replace

import numpy as np

from .._fitted import Part
from ._findings import Findings
from ._jobs import KnownJobs
from ._load import LoadWatch
from ._sensors import SensorRanges
from ._tracks import Cuts, TableReader, Tracks

# A label this many times above, or below, both of its neighbours has a slipped decimal point.
SLIP_FACTOR = 4.0


class Screen(Part, kind="screen"):
    """What is usual for the training tools. What is not gets a finding, and counts as missing."""

    jobs: KnownJobs
    ranges: SensorRanges
    load: LoadWatch

    def __init__(self, cuts: Cuts, reader: TableReader) -> None:
        self.jobs, self.ranges = KnownJobs(cuts), SensorRanges(cuts, reader.features)
        sound = replace(cuts, features=self._sound_channels(cuts, Findings.none(len(cuts.tool))))
        self.ranges = SensorRanges(sound, reader.features)
        self.load = LoadWatch(sound, self.ranges, reader.life)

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
            if isinstance(finding, dict):
                found.add(row, finding["status"], finding["detail"])
        return self.ranges.check(cuts, found)


def without_slipped_labels(cuts: Cuts, tools: np.ndarray) -> Cuts:
    """Drop labels that no gradual wear could give, and say so."""
    rows = np.flatnonzero(~np.isnan(cuts.wear))
    wear = cuts.wear[rows]
    by_tool = cuts[rows].per_tool(wear)
    before, after = by_tool.shift(1).to_numpy(), by_tool.shift(-1).to_numpy()
    typical, high = np.quantile(wear, [0.5, 0.9])
    # A last label may well be far above the one before, but not also far above the other tools'.
    ceiling = np.where(np.isnan(after), np.fmax(before, high / 2), np.fmax(before, after))
    too_high = (wear > SLIP_FACTOR * ceiling) & (wear > typical)
    too_low = (SLIP_FACTOR * wear < np.fmin(before, after)) & (before > typical / 2)
    too_low &= ~np.roll(too_high, 1)
    if not len(slipped := rows[too_high | too_low]):
        return cuts
    where = [
        f"{cuts.wear[r]:g} for tool {tools[cuts.tool[r]]} at age {cuts.age[r]:g}" for r in slipped
    ]
    warnings.warn(
        f"{len(slipped)} wear label(s) are far from their neighbours, and were left out: "
        f"{'; '.join(where[:10])}. Check their decimal points.",
        stacklevel=3,
    )
    return replace(cuts, wear=np.where(np.isin(range(len(cuts.wear)), slipped), np.nan, cuts.wear))
