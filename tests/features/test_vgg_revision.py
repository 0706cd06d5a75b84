import re

import numpy as np

from sktoolwear import VGG16Features


def test_only_the_default_repository_is_pinned(monkeypatch, random_vgg_weights):
    revisions = []

    def download(repository, filename, revision):
        revisions.append(revision)
        return random_vgg_weights

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *a, **k: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    for step in (VGG16Features(), VGG16Features("someone/vgg16")):
        step.fit(np.zeros((1, 3, 32, 32)))
    assert re.fullmatch("[0-9a-f]{40}", revisions[0])
    assert revisions[1] is None
