import numpy as np
import pandas as pd
import pytest
from scipy import signal

import sktoolwear as sk

FS = 16_000
ORDERS = np.arange(2, 66) / 4
ROWS = np.geomspace(0.4 * FS, 0.4 * FS / 64, 32)


def knocking(rng, rpm, order, n_times=32_000):
    """Return noise with a ring at 3 kHz that swells `order` times a turn."""
    ring = signal.lfilter(*signal.iirpeak(3000, 5, FS), rng.normal(size=n_times))
    swell = 1 + np.cos(2 * np.pi * order * rpm / 60 * np.arange(n_times) / FS)
    return (10 * ring * swell + rng.normal(size=n_times))[None]


def test_a_fault_keeps_its_place_at_every_speed_and_length(rng):
    speeds = [500, 830, 1500]
    cuts = [knocking(rng, rpm, 4.25, 30_000 + rpm) for rpm in speeds]
    frame = pd.DataFrame({"signal": cuts, "rpm": speeds})
    for changes, level in sk.OrderScalogram(FS, "rpm").fit_transform(frame)["signal"]:
        row = level[:, 0].argmax()
        assert ROWS[row] == pytest.approx(3000, rel=0.1)
        assert ORDERS[changes[row].argmax()] == 4.25


def test_a_speed_in_another_unit_is_refused(rng):
    with pytest.raises(ValueError, match=r"Cut 0 lasts 0\.5 turns"):
        sk.OrderScalogram(FS, 15).fit_transform([knocking(rng, 900, 3)])
    with pytest.raises(ValueError, match="takes no speed"):
        sk.make_resnet_pipeline(FS, preset="paper", rpm=900)


def test_the_resnet_recipe_knows_faults_at_an_unseen_speed(rng):
    speeds, orders = np.repeat([600, 900, 1400], 16), np.tile([3.5, 5.25], 24)
    cuts = [knocking(rng, rpm, order, 16_000) for rpm, order in zip(speeds, orders, strict=True)]
    frame, y = pd.DataFrame({"signal": cuts, "rpm": speeds}), orders > 4
    model = sk.make_resnet_pipeline(FS, rpm="rpm", random_state=0).fit(frame[:32], y[:32])
    assert model.score(frame[32:], y[32:]) > 0.9
