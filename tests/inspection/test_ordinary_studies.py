"""Ordinary studies on sound, real recordings: the recipes' first steps must spoil none."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

import sktoolwear as sk
from benchmarks import data

pytestmark = pytest.mark.filterwarnings("ignore:.*cuts are doubtful")
STEADY = ["NUAA", "UESTC", "HIT", "CWRU"]


@pytest.fixture(scope="module", params=list(data.sound_recordings()))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def cuts(real_data, name):
    cuts = data.sound_recordings()[name]()
    n_times = min(cut.shape[1] for cut in cuts.data)
    cuts.data = np.array([cut[:, :n_times] for cut in cuts.data], np.float32)
    cuts.train, cuts.test = list(GroupKFold(2).split(cuts.data, groups=cuts.groups))[-1]
    return cuts


def studies(cuts, is_steady):
    """Yield the cuts to train on, and those to answer."""
    rng, known, new = np.random.default_rng(0), cuts.data[cuts.train], cuts.data[cuts.test]
    is_first = cuts.groups == cuts.groups[0]
    yield cuts.data[is_first], cuts.data[~is_first]
    yield known[::10], new
    yield known[::2], new + 3 * new.std(axis=-1, keepdims=True) * rng.normal(size=new.shape)
    yield known[::2, -1:], new[:, -1:]
    if is_steady:
        yield known[::2, :, :1024], new[..., :1024]


@pytest.mark.parametrize("recipe", [sk.make_svm_pipeline, sk.make_hi_mdtcn_pipeline])
def test_no_sound_cut_is_refused_and_steady_pieces_stay_whole(cuts, name, recipe):
    for known, new in studies(cuts, name in STEADY):
        kept = recipe(cuts.fs)[:2].fit(known).transform(new)
        assert len(kept) == len(new)
        if name in STEADY and recipe is sk.make_svm_pipeline:
            assert np.mean([cut.shape[1] < new.shape[-1] / 2 for cut in kept]) <= 0.03


@pytest.mark.parametrize("gain", [0, 1e-3, 1e3])
def test_zeros_and_another_unit_are_refused(cuts, gain):
    front = sk.make_svm_pipeline(cuts.fs)[:2].fit(cuts.data[cuts.train])
    for row in cuts.test[::7]:
        with pytest.raises(ValueError, match=r"^Cut 0: .*(dead|another unit)"):
            front.transform(gain * cuts.data[[row]])
