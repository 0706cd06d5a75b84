import io
import os
import subprocess
import zipfile
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch
from hypothesis import settings
from safetensors.torch import save_file
from sklearn import config_context

from sktoolwear.datasets import make_milling
from sktoolwear.nn import VGG16

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which are not part of the project."""
    if "SKTOOLWEAR_DATA" not in os.environ:
        pytest.skip("SKTOOLWEAR_DATA does not name the folder of real data")
    return Path(os.environ["SKTOOLWEAR_DATA"])


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SKTOOLWEAR_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def routing(request):
    """Run a test with scikit-learn's metadata routing off, and on."""
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def milling():
    """A small simulated data set. Do not change it."""
    return make_milling(n_tools=3, n_cuts=12, duration=1.2, random_state=0)


@pytest.fixture(scope="session")
def random_vgg_weights(tmp_path_factory):
    """A file of untrained weights, for tests of shapes and plumbing."""
    torch.manual_seed(0)
    base = VGG16()
    for layer in base.features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    path = tmp_path_factory.mktemp("weights") / "vgg16.safetensors"
    save_file(base.state_dict(), path)
    return str(path)


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """The source and the manual of the commit that wrote model files of format 1."""
    command = ["git", "archive", "--format=zip", "ce59808"]
    archive = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the project's history")
    folder = tmp_path_factory.mktemp("first-release")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
