import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktoolwear import WearStager


def test_finds_the_stages_of_a_mixture(rng):
    stages = np.repeat([0, 1, 2], [50, 200, 40])
    wear = rng.normal(np.array([0.04, 0.16, 0.4])[stages], np.array([0.01, 0.02, 0.05])[stages])
    assert (WearStager().fit_transform(wear) == stages).all()


@given(
    st.lists(st.integers(0, 200), min_size=4, max_size=60).filter(lambda v: len(set(v)) >= 4),
    st.integers(1, 4),
)
def test_stages_are_ordered_contiguous_and_all_used(readings, n_stages):
    stages = WearStager(n_stages).fit_transform(np.sort(readings) / 100)
    assert set(np.diff(stages)) <= {0, 1}
    assert stages[[0, -1]].tolist() == [0, n_stages - 1]


def test_given_thresholds_gaps_and_containers():
    stager = WearStager(thresholds=[0.2, 0.7])
    wear = pd.Series([0.1, 0.2, np.nan, 0.9], index=list("wxyz"))
    pd.testing.assert_series_equal(
        stager.fit_transform(wear), pd.Series([0, 1, np.nan, 2], wear.index)
    )
    assert stager.fit_transform([[0.5], [0.7]]).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("stager", "wear", "message"),
    [
        (WearStager(thresholds=[0.7, 0.2]), [0.1], "rising"),
        (WearStager(), [0.1, 0.1, 0.2], "distinct"),
        (WearStager(), np.ones((5, 3)), "3 columns"),
    ],
)
def test_bad_input(stager, wear, message):
    with pytest.raises(ValueError, match=message):
        stager.fit(wear)
