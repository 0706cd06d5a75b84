"""Open the committed model files of any format, under any supported scikit-learn."""

import re
import warnings
from itertools import takewhile
from unittest.mock import patch

import numpy as np
from numpy.testing import assert_allclose
from sklearn.exceptions import InconsistentVersionWarning

from sktoolwear.io import load_model
from sktoolwear.storage import _files
from sktoolwear.storage._build import build
from sktoolwear.storage._tree import Stored, walk

# Pipelines and searches only hold steps. CalibratedSVC's state is nearly all SVC's.
SKLEARN_STEP = re.compile(r"sklearn\.(?!pipeline|model_selection|metrics)|.*\.CalibratedSVC")


def stored_objects(path):
    """Return the nodes of the file's migrated tree, without importing or building any."""
    with patch.multiple(_files, build=lambda tree: tree, untrusted=lambda *_: []):
        return [node for node in walk(load_model(path)) if isinstance(node, Stored)]


def is_sklearn_step(node):
    return isinstance(node, Stored) and SKLEARN_STEP.match(node.name)


def opened(path):
    """Load a file, whichever scikit-learn has fitted its steps."""
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return load_model(path)


def middle_half(cut):
    return cut[:, cut.shape[1] // 4 : -cut.shape[1] // 4]


def own_answers(path, frame):
    """Run each fitted Pipeline of a file up to scikit-learn's first step, which is never built.

    The segmenter's bounds may move a little, so the steps after it get a fixed part of each cut.
    """
    answers = []
    for node in stored_objects(path):
        if node.name != "sklearn.pipeline.Pipeline":
            continue
        nodes = (step for _, step in node.state["steps"])
        segmenter, *steps = build(list(takewhile(lambda one: not is_sklearn_step(one), nodes)))
        if not hasattr(segmenter, "n_channels_in_"):  # a search's unfitted template
            continue
        spreads = [np.std(cut, axis=1).tolist() for cut in segmenter.transform(frame)["signal"]]
        table = frame.assign(signal=[middle_half(cut) for cut in frame["signal"]])
        for step in steps:
            table = step.transform(table)
        answers.append({"spreads": spreads, "features": np.asarray(table).tolist()})
    return answers


def assert_own_answers(path, frame, expected):
    assert expected
    for found, recorded in zip(own_answers(path, frame), expected, strict=True):
        assert_allclose(found["spreads"], recorded["spreads"], rtol=0.05)
        assert_allclose(found["features"], recorded["features"], rtol=1e-3, atol=1e-3)
