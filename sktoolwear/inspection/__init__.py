"""Judge sensors and cuts without labels, and mend spikes."""

from ._sensors import SensorRanges, keeps_its_sign

__all__ = ["SensorRanges", "keeps_its_sign"]
