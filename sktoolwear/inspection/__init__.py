"""Judge sensors and cuts without labels, and mend spikes."""

from ._sensors import SensorRanges, channels_of, keeps_its_sign

__all__ = ["SensorRanges", "channels_of", "keeps_its_sign"]
