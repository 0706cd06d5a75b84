"""The faults of sensors and tools that the simulator can plant."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import select_channels
from .._core.tables import object_series
from ._phm2010 import CHANNELS

SENSOR_FAULTS = ("dead", "stuck", "clipped", "spiked", "other unit")
TOOL_FAULTS = ("breakage", "chipped")
CLIPPED_QUANTILE = 0.1
SPIKE_SPREADS = 50
UNIT_FACTOR = 1000
# Each cut's faults, with the channels that they spoil.
Plan = list[list[tuple[str, list[int]]]]


def plan_faults(faults: Mapping[int | range, Any], n_tools: int, n_cuts: int) -> Plan:
    """Return the faults of each cut. A tool's own last to the end of its life."""
    planned: Plan = [[] for _ in range(n_tools * n_cuts)]
    for where, what in faults.items():
        fault, given = (what, None) if isinstance(what, str) else what
        if fault not in (known := [*SENSOR_FAULTS, "no cut", *TOOL_FAULTS]):
            raise ValueError(f"faults has {fault!r}. Choose from {known}.")
        channels = select_channels(given, CHANNELS, "The simulator")
        rows = set(where) if isinstance(where, range) else {where}
        if not rows <= set(range(len(planned))):
            raise ValueError(f"faults names {where!r}, but the rows are 0 to {len(planned) - 1}.")
        if fault in TOOL_FAULTS:
            rows = {later for row in rows for later in range(row, (row // n_cuts + 1) * n_cuts)}
        for row in rows:
            planned[row].append((fault, channels if fault in SENSOR_FAULTS else []))
    return planned


def fault_table(planned: Plan) -> pd.DataFrame:
    """Return each cut's ``fault`` and the names of the ``channels`` that it spoils."""
    spoilt = [sorted({index for _, channels in own for index in channels}) for own in planned]
    return pd.DataFrame(
        {
            "fault": [", ".join(dict(own)) for own in planned],
            "channels": object_series([[CHANNELS[index] for index in own] for own in spoilt]),
        }
    )


def spoil(channels: np.ndarray, fault: str) -> np.ndarray:
    """Return what faulty sensors would have recorded. `channels` may be overwritten."""
    middle = channels.shape[1] // 2
    match fault:
        case "dead":
            channels[:] = 0
        case "stuck":
            channels[:] = channels[:, [middle]]
        case "clipped":
            shares = [CLIPPED_QUANTILE, 1 - CLIPPED_QUANTILE]
            return channels.clip(*np.quantile(channels, shares, axis=1, keepdims=True))
        case "spiked":
            channels[:, middle : middle + 3] += SPIKE_SPREADS * channels.std(axis=1, keepdims=True)
        case "other unit":
            channels /= UNIT_FACTOR
    return channels
