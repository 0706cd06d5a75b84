"""The package as a whole: what it imports, and in which direction."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sktoolwear

ROOT = Path(sktoolwear.__file__).parent
MAY_IMPORT = {
    "preprocessing": set(),
    "imaging": set(),
    "inspection": {"preprocessing"},
    "selection": set(),
    "wear": {"inspection"},
    "features": {"nn"},
    "estimators": {"nn"},
    "io": {"preprocessing", "wear"},
    "datasets": {"preprocessing", "wear", "io"},
}


def imported_by(code):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_importing_the_package_loads_no_library():
    assert not {"numpy", "sklearn", "torch"} & set(imported_by("import sktoolwear"))


def test_the_classical_route_never_loads_torch():
    code = """
import sktoolwear as sk
cuts = sk.datasets.make_milling(2, 6, duration=0.5, random_state=0)
model = sk.make_svm_pipeline(cuts.fs).fit(cuts.data, cuts.target)
sk.evaluation.compare({"svm": model}, cuts.data, cuts.target, cuts.groups)
sk.make_wear_tracker_pipeline(cuts.fs).fit(cuts.frame, cuts.wear)
sk.io.read_signal, sk.datasets.load_folder
sk.plotting.plot_cut
"""
    assert "torch" not in imported_by(code)


@pytest.mark.parametrize("package", [*MAY_IMPORT, "nn"])
def test_imports_run_one_way(package):
    files = list((ROOT / package).rglob("*.py"))
    assert files
    modules = {
        (node.module or "_").partition(".")[0]
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.level == len(file.relative_to(ROOT).parts)
    }
    base = {name for name in modules if name.startswith("_") and package != "nn"}
    assert modules - base <= MAY_IMPORT.get(package, set())
