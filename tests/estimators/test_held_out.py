import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline

import sktoolwear as sk
from sktoolwear.io import load_model, save_model
from tests.wear.test_advice import steady_lives


def test_no_estimate_knows_its_own_tool():
    frame, wear, _ = steady_lives((5, 7, 9, 4))
    wear[(frame["tool"] == 3) | (frame["age"] == 2)] = np.nan
    step = sk.HeldOutEstimate(DummyRegressor())
    estimates = step.fit_transform(frame, wear)["estimate"]
    others = [np.nanmean(wear[frame["tool"] != tool]) for tool in range(3)]
    assert_allclose(estimates[:21], np.take(others, frame["tool"][:21]))
    assert estimates.notna().all()
    assert_allclose(step.transform(frame)["estimate"], np.mean(others))


def test_a_stored_monitor_gives_the_reports_rows(milling, tmp_path):
    known = milling.groups != milling.groups[-1]
    step = sk.HeldOutEstimate(sk.make_svm_pipeline(milling.fs, task="wear"))
    model = make_pipeline(step, sk.WearTracker(features=["estimate"], random_state=0))
    save_model(model.fit(milling.frame[known], milling.wear[known]), tmp_path / "model")
    monitor, new = sk.ToolMonitor(load_model(tmp_path / "model"), 0.15), milling.frame[~known][:4]
    live = [monitor.update(**cut)["wear"] for cut in new.to_dict("records")]
    assert_allclose(live, sk.wear_report(model, new, 0.15)["wear"], rtol=1e-5)


def test_bad_input():
    frame, wear, _ = steady_lives((5, 7))
    with pytest.raises(TypeError, match='task="wear"'):
        sk.HeldOutEstimate(sk.make_svm_pipeline(1)).fit(frame, wear)
    with pytest.raises(ValueError, match="two tools"):
        sk.HeldOutEstimate(DummyRegressor()).fit(frame[:5], wear[:5])
    with pytest.raises(ValueError, match="column 'tool'"):
        sk.HeldOutEstimate(DummyRegressor()).fit(frame.to_numpy(), wear)
