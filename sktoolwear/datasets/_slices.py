"""Make rows of long recordings."""

import numpy as np
from sklearn.utils import Bunch

from ._bunch import make_bunch


def slice_recordings(cuts: Bunch, duration: float, *, age_per_second: float | None = None) -> Bunch:
    """Divide each recording of a continuous cut, as in turning, into rows of equal duration.

    The slices keep their recording's tool and conditions, so evaluate by tool: slices of one
    recording are near copies. They are counted back from the recording's end, where its wear was
    read, and a remainder at the start is dropped.

    Parameters
    ----------
    cuts : Bunch
        What a loader returned.
    duration : float
        Seconds in a slice.
    age_per_second : float, default=None
        The age that a second of cutting adds, such as ``1 / 60`` for minutes. ``None`` takes each
        recording to span all the age since its tool's previous one.

    Returns
    -------
    Bunch
        As a loader's, with views as ``data``. ``wear`` is interpolated by age, from zero for a new
        tool, and is NaN after a tool's last reading. ``measured`` marks the rows whose wear was
        really read, and ``recording`` gives each row's position in `cuts`. The frame's column
        ``interpolated`` marks the other labels, which evaluations train on but do not score.

    Examples
    --------
    >>> from sktoolwear.datasets import make_milling, slice_recordings
    >>> slices = slice_recordings(make_milling(1, 3, random_state=0), duration=0.5)
    >>> slices.frame["age"].round(2).tolist()[:5], int(slices.measured.sum())
    ([0.25, 0.5, 0.75, 1.0, 1.25], 3)
    """
    size = round(duration * cuts.fs)
    lengths = np.array([cut.shape[-1] for cut in cuts.data])
    if not 1 <= size <= lengths.min():
        raise ValueError(
            f"duration={duration:g} s must hold a sample, and fit into recording "
            f"{lengths.argmin()}, which lasts {lengths.min() / cuts.fs:g} s."
        )
    recording = np.repeat(np.arange(len(lengths)), lengths // size)
    slices_left = np.concatenate([np.arange(count)[::-1] for count in lengths // size])
    samples_left = size * slices_left
    ends = lengths[recording] - samples_left

    frame = cuts.frame.drop(columns="signal").reset_index(drop=True)
    # The age that a sample adds, for each recording.
    pace = np.full(len(frame), (age_per_second or 0) / cuts.fs)
    if age_per_second is None:
        earlier = frame.sort_values("age").groupby("tool")["age"].shift(fill_value=0)
        pace = (frame["age"] - earlier).sort_index().to_numpy() / lengths
    table = frame.iloc[recording].reset_index(drop=True)
    table["age"] = (table["age"] - samples_left * pace[recording]).clip(lower=0)

    wear = np.full(len(table), np.nan)
    readings = frame.assign(wear=cuts.wear).dropna(subset="wear").sort_values("age")
    rows_of = table.groupby("tool", observed=True).indices
    ages = table["age"].to_numpy()
    for tool, read in readings.groupby("tool", observed=True):
        own = rows_of[tool]
        # A new tool has no wear.
        wear[own] = np.interp(ages[own], [0, *read["age"]], [0, *read["wear"]], right=np.nan)
    was_read = cuts.get("measured", ~np.isnan(cuts.wear))
    measured = (samples_left == 0) & was_read[recording]
    wear[measured] = cuts.wear[recording[measured]]
    table["interpolated"] = ~measured & ~np.isnan(wear)
    thresholds = cuts.get("thresholds")
    return make_bunch(
        [cuts.data[row][..., end - size : end] for row, end in zip(recording, ends, strict=True)],
        table,
        wear=wear,
        target=np.asarray(cuts.target)[recording] if thresholds is None else None,
        thresholds=thresholds,
        fs=cuts.fs,
        channel_names=cuts.channel_names,
        description=f"{cuts.DESCR}\nEach recording is divided into slices of {duration:g} s.",
        measured=measured,
        recording=recording,
    )
