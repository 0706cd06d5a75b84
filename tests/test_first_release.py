"""Programs that follow the first release's manual keep working."""

import re
import runpy

import matplotlib.pyplot as plt
import pytest


@pytest.mark.filterwarnings("error::UserWarning")
def test_its_manual_runs_unchanged(first_release):
    pages = [first_release / "README.md", *first_release.glob("docs/*.md")]
    texts = {page.name: page.read_text(encoding="utf-8") for page in pages}
    blocks = {name: re.findall(r"```python\n(.*?)```", t, re.DOTALL) for name, t in texts.items()}
    assert sum(map(len, blocks.values())) >= 10
    for name, code in blocks.items():
        exec(compile("".join(code), name, "exec"), {})


@pytest.mark.parametrize("number", [1, 2, pytest.param(3, marks=pytest.mark.weights), 4, 5, 6])
def test_its_examples_run_unchanged(first_release, number, request, monkeypatch):
    if number == 5:
        request.getfixturevalue("real_data")
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    (example,) = first_release.glob(f"examples/plot_{number}_*.py")
    runpy.run_path(str(example))
