"""The package as a whole: what it imports, and in which direction."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sktoolwear

ROOT = Path(sktoolwear.__file__).parent
CONTRIBUTING = Path(__file__).parent.parent / "docs/contributing.md"
# Where each public name is defined.
HOME_OF = {
    name: package
    for package, name in re.findall(
        r"from \.(\w+)\S* import (\w+)", (ROOT / "__init__.pyi").read_text()
    )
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


def documented_map():
    """Return what each package may import, as the contributing page says."""
    rows = re.findall(
        r"^\| `(\w+)(?:/|\.py)` \|.*\|(.*)\|$", CONTRIBUTING.read_text(), re.MULTILINE
    )
    return {package: set(re.findall(r"`(\w+)`", allowed)) for package, allowed in rows}


def imported_paths(source, package):
    """Yield the full path of each name that some source imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def forbidden_imports(source, file):
    """Return the imports of a file in the package that go the wrong way, or to a private name."""
    own = file.parts[0].removesuffix(".py")
    allowed = documented_map()[own]
    forbidden = []
    for path in imported_paths(source, ".".join(["sktoolwear", *file.parent.parts])):
        top, *parts = path.split(".")
        if top != "sktoolwear" or parts[:1] in ([own], ["__version__"]):
            continue
        if not parts:  # the whole package, as the recipes take it
            is_allowed = own == "recipes"
        else:
            is_private = parts[0] != "_core" and any(part.startswith("_") for part in parts)
            is_allowed = HOME_OF.get(parts[0], parts[0]) in allowed and not is_private
        if not is_allowed:
            forbidden.append(path)
    return forbidden


def test_the_contributing_pages_map_matches_the_folders():
    found = {file.relative_to(ROOT).parts[0].removesuffix(".py") for file in ROOT.rglob("*.py")}
    assert set(documented_map()) == found - {"__init__"}


def test_packages_import_only_what_the_map_allows_and_nothing_private():
    files = [file for file in ROOT.rglob("*.py") if file != ROOT / "__init__.py"]
    found = {
        file: forbidden_imports(file.read_text(encoding="utf-8"), file.relative_to(ROOT))
        for file in files
    }
    assert len(found) > 100
    assert {file: paths for file, paths in found.items() if paths} == {}


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("datasets/_folder.py", "from ..io._units import unit_factor"),
        ("datasets/_folder.py", "from ..io import _units"),
        ("datasets/_folder.py", "import sktoolwear.io._units"),
        ("preprocessing/_scaler.py", "from .. import wear"),
        ("preprocessing/_scaler.py", "from .. import WearTracker"),
        ("preprocessing/_scaler.py", "from sktoolwear.evaluation import compare"),
        ("preprocessing/_scaler.py", "import sktoolwear"),
        ("preprocessing/_scaler.py", "def late():\n    from ..nn import CNN"),
        ("io/labels/_table.py", "from ...datasets import load_folder"),
        ("_core/reading.py", "from ..io import read_signal"),
    ],
)
def test_a_planted_import_is_found(file, line):
    assert len(forbidden_imports(line, Path(file))) == 1
