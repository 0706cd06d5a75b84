"""The modulation scalogram, and the scaler of images."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler

from sktoolwear import ImageScaler, ModulationScalogram

FS = 8000


def swelling(rate, depth=0.5, seconds=1.0):
    time = np.arange(int(seconds * FS)) / FS
    return ((1 + depth * np.sin(2 * np.pi * rate * time)) * np.sin(2 * np.pi * 2000 * time))[None]


@pytest.fixture(scope="module")
def step():
    return ModulationScalogram(FS, n_parts=2).fit([swelling(20)])


def planes_at_carrier(step, cut):
    row = np.abs(step.frequencies_ - 2000).argmin()
    return step.transform([cut])[0][:, row].reshape(2, step.n_parts, step.n_bands)


@pytest.mark.parametrize("seconds", [0.6, 1, 2])
@pytest.mark.parametrize("band", [4, 7, 10])
def test_a_swell_shows_at_its_rate_in_a_cut_of_any_length(step, band, seconds):
    swells, _ = planes_at_carrier(step, swelling(step.rates_[band], seconds=seconds))
    assert swells.argmax(axis=1).tolist() == [band, band]


def test_depth_and_loudness_have_a_plane_each(step):
    swells, levels = planes_at_carrier(step, swelling(step.rates_[5]))
    shallower, louder = planes_at_carrier(step, 10 * swelling(step.rates_[5], depth=0.25))
    assert_allclose((swells - shallower)[:, 5], 20 * np.log10(2), atol=0.1)
    assert_allclose(louder - levels, 20, atol=0.2)


def test_the_parts_run_from_the_start_to_the_end(step):
    cut = swelling(20) * np.repeat([1, 10], FS // 2)
    _, (first, last) = planes_at_carrier(step, cut)
    assert_allclose(last - first, 20, atol=0.5)


def test_a_silent_cut_has_a_finite_image(step):
    assert np.isfinite(step.transform(np.zeros((1, 1, FS)))).all()


def test_images_are_centred_by_pixel_and_scaled_by_plane(rng):
    images = rng.uniform(size=(20, 2, 3, 4)) * [[[1]], [[100]]] + rng.normal(size=(2, 3, 4))
    centred = StandardScaler(with_std=False).fit_transform(images.reshape(20, -1))
    centred = centred.reshape(images.shape)
    scaler = ImageScaler().fit(images)
    expected = centred / centred.std(axis=(0, 2, 3), keepdims=True)
    assert_allclose(scaler.transform(images), expected, atol=1e-4)
    assert scaler.transform(1e6 * np.ones_like(images)).max() == 4
    with pytest.raises(ValueError, match=r"Cut 0 has shape \(2, 3, 2\), but the training"):
        scaler.transform(images[..., :2])
