"""The simulator's conditions and faults."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktoolwear.datasets import make_milling


def simulate(**options):
    return make_milling(2, 5, duration=0.4, random_state=0, **options)


def test_the_default_output_is_pinned():
    cuts = simulate()
    values = [cuts.data[7, 0, 2500], cuts.data[2, 4, 99], cuts.wear[8]]
    assert_allclose(values, [-7.56311, 0.00266252, 0.168479], rtol=1e-4)
    assert "faults" not in cuts
    assert_array_equal(simulate(conditions={"feed": 0.05, "rpm": 10_400}).data, cuts.data)


@pytest.mark.parametrize(("name", "values"), [("feed", [0.05, 0.1]), ("depth", [0.2, 0.4])])
def test_a_heavier_cut_has_more_force_and_wears_faster(name, values):
    usual, cuts = simulate(), simulate(conditions={name: values})
    assert cuts.conditions == [name]
    assert_array_equal(cuts.frame[name], np.repeat(values, 5))
    assert_array_equal(cuts.data[:5], usual.data[:5])
    assert (cuts.wear[5:] > usual.wear[5:]).all()
    assert cuts.data[5, 1].std() > 1.6 * usual.data[5, 1].std()


def test_each_cut_has_its_own_speed():
    speeds = np.linspace(6000, 12_000, 10)
    cuts = simulate(conditions={"rpm": speeds})
    spectra = np.abs(np.fft.rfft(cuts.data[:, 0]))[:, 20:]
    assert_allclose((20 + spectra.argmax(axis=1)) / 0.4, 3 * cuts.frame[cuts.rpm] / 60, atol=2.5)


def test_faults_change_what_the_truth_says_and_no_more():
    usual, cuts = simulate(), simulate(faults={range(1, 3): ("stuck", [0, 2]), 3: "breakage"})
    assert cuts.faults["fault"].tolist() == [
        "",
        "stuck",
        "stuck",
        "breakage",
        "breakage",
        *[""] * 5,
    ]
    assert cuts.faults["channels"][1] == ["force_x", "force_z"]
    changed = (cuts.data != usual.data).any(axis=2)
    assert changed.sum(axis=1).tolist() == [0, 2, 2, 7, 7, 0, 0, 0, 0, 0]
    halves = [one.data[3:5, 0].reshape(4, -1).std(axis=1) for one in (cuts, usual)]
    assert_allclose(np.divide(*halves), [1, 1.6, 1.6, 1.6], rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": {"speed": 1}}, "Choose from"),
        ({"conditions": {"feed": [1, 2, 3]}}, "one for each of the 2 tools"),
        ({"conditions": {"rpm": 0}}, "positive numbers"),
        ({"faults": {0: "wet"}}, "Choose from"),
        ({"faults": {10: "dead"}}, "rows are 0 to 9"),
        ({"faults": {0: ("dead", "torque")}}, "no channel 'torque'"),
    ],
)
def test_bad_options_say_what_is_allowed(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(**options)
