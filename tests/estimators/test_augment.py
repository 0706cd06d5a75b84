"""``augment`` changes the training batches, and nothing else."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from skorch.dataset import Dataset
from skorch.helper import predefined_split

import sktoolwear as sk
from sktoolwear.io import load_model, save_model

y = np.arange(24) % 2
X = (np.random.default_rng(0).normal(size=(100, 2, 24)) * (1 + y)).T.astype(np.float32)


def noisy(batch):
    return batch + torch.randn_like(batch)


def cnn(**parameters):
    return sk.CNNClassifier(max_epochs=2, random_state=0, **parameters)


@pytest.mark.parametrize("weights", [None, np.arange(24.0)])
def test_it_trains_as_changed_cuts_would_but_leaves_the_cuts_alone(weights):
    given = X.copy()
    net = cnn(augment=torch.Tensor.neg_).fit(given, y, sample_weight=weights)
    reference = cnn().fit(-X, y, sample_weight=weights)
    for ours, theirs in zip(net.module_.parameters(), reference.module_.parameters(), strict=True):
        assert torch.equal(ours, theirs)
    assert_array_equal(given, X)


def test_validation_prediction_and_batch_norm_get_the_cuts_unchanged():
    still = {"lr": 1e-30, "train_split": predefined_split(Dataset(X, y))}
    net = cnn(augment=lambda batch: 9 * batch + 5, **still).fit(X, y)
    expected = cnn(**still).fit(X, y).predict_proba(X)
    assert_allclose(net.predict_proba(X), expected, atol=1e-6)
    assert net.history[-1, "valid_loss"] == pytest.approx(log_loss(y, expected), abs=1e-5)


@pytest.mark.parametrize("augment", [noisy, torch.nn.Dropout(0.3)])
def test_it_is_seeded_searched_and_stored(augment, tmp_path):
    net = cnn(augment=augment).fit(X, y)
    search = GridSearchCV(cnn(), {"augment": [augment]}, cv=2, error_score="raise").fit(X, y)
    save_model(net, tmp_path / "net.skops", trusted=[noisy])
    loaded = load_model(tmp_path / "net.skops", trusted=[noisy])
    for twin in (search, loaded, clone(loaded).fit(X, y)):
        assert_array_equal(twin.predict_proba(X), net.predict_proba(X))
    assert not np.allclose(cnn().fit(X, y).predict_proba(X), net.predict_proba(X))


@pytest.mark.parametrize("augment", ["noise", lambda batch: batch[1:], lambda batch: None])
def test_a_mistake_names_the_parameter(augment):
    with pytest.raises(ValueError, match="augment"):
        cnn(augment=augment).fit(X, y)
