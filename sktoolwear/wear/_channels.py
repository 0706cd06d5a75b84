"""Read from the features' names which channel each describes."""

import re
from collections import Counter
from typing import Any

import numpy as np


def channels_of(columns: list[Any]) -> tuple[list[str], np.ndarray]:
    """Return the channels in names like ``<channel>_<indicator>``, and each column's.

    The indicator is the ending that most columns share.
    """
    names = list(map(str, columns))
    splits = [
        [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer(r"(?<=.)[\W_]+", name)]
        for name in names
    ]
    counts = Counter(ending for options in splits for _, ending in options)
    starts = [
        max(options, key=lambda split: counts[split[1]])[0] if options else name
        for name, options in zip(names, splits, strict=True)
    ]
    # "force_spectral" is part of the channel "force".
    known = set(starts)
    owners = [
        next((start for start, _ in options if start in known), own)
        for own, options in zip(starts, splits, strict=True)
    ]
    channels, channel_of = np.unique(owners, return_inverse=True)
    return channels.tolist(), channel_of
