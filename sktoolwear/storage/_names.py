"""The names in a model file: how they are written, and which may be used without asking.

A file can call whatever is trusted, with any arguments, so none of these starts a program.
"""

import re
import sys
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ._tree import Named, names_in, walk

NAMES = {
    *(f"builtins.{name}" for name in ("bool", "int", "float", "complex", "str", "bytes", "object")),
    *(f"builtins.{name}" for name in ("list", "tuple", "dict", "set", "frozenset", "bytearray")),
    *("builtins.slice", "builtins.range", "functools.partial", "types.MethodType"),
    "builtins.print",  # EarlyStopping's default sink
    *("collections.OrderedDict", "collections.defaultdict", "collections.Counter"),
    *(f"datetime.{name}" for name in ("date", "time", "datetime", "timedelta", "timezone")),
    "pandas._libs.tslibs.nattype._nat_unpickle",
    *("decimal.Decimal", "uuid.UUID", "pathlib.Path"),
    *(f"pandas.{name}" for name in ("Timestamp", "NA", "NaT", "Index", "Series", "array")),
    *("numpy.dtype", "numpy.ma.MaskedArray", "numpy.mean", "numpy.median"),
    *("scipy.interpolate.BSpline", "scipy._lib.array_api_compat.numpy.asarray"),  # for splines
    *("numpy.random.RandomState", "numpy.random.Generator", "numpy.random.PCG64"),
    *("skorch.dataset.Dataset", "skorch.dataset.ValidSplit", "skorch.utils.to_numpy"),
    *(f"skorch.callbacks.{name}" for name in ("EarlyStopping", "EpochScoring", "LRScheduler")),
    *("skorch.callbacks.GradientNormClipping", "skorch.callbacks.ProgressBar"),
    *(f"skorch.callbacks.{name}" for name in ("BatchScoring", "EpochTimer", "PrintLog")),
    *("skorch.callbacks.Freezer", "skorch.utils.freeze_parameter"),
    *("skorch.callbacks.Unfreezer", "skorch.utils.unfreeze_parameter"),
    *("torch.device", "torch.tensor", "torch.nn.Parameter", "torch.utils.data.DataLoader"),
    # A transformer's layers hold these.
    *("torch.nn.functional.relu", "torch.nn.modules.linear.NonDynamicallyQuantizableLinear"),
}
_SKLEARN = (
    r"sklearn\.(?!datasets|externals|experimental|callback|conftest|utils|.*tests)"
    r"(?:_loss|[a-z]\w*)(?:\.\w+)*|sklearn\.utils(?:\._bunch|\._metadata_requests)?"
    r"|sklearn\.utils\.metadata_routing"
)
# Importing runs code too, so a name is looked up only in these modules.
MODULES = re.compile(
    rf"{_SKLEARN}|sktoolwear(?:\.nn|\.evaluation)?|numpy|scipy\.(?:sparse|special|stats)"
    r"|torch\.(?:nn|optim|optim\.lr_scheduler)"
)
# A module may hold a name that it merely imported: what counts is where the name is defined.
CLASS_HOMES = re.compile(
    rf"{_SKLEARN}|_loss|sktoolwear\..*|scipy\.sparse\..*|torch\.(?:nn\.modules|optim)\..*"
)
FUNCTION_HOMES = re.compile(
    r"sktoolwear\.evaluation\._metrics|sklearn\.feature_selection\.\w+"
    r"|sklearn\.metrics\._(?:classification|regression|ranking)|sklearn\.cluster\._kmeans"
)
# These are public only after an import from sklearn.experimental.
EXPERIMENTAL = {"HalvingGridSearchCV", "HalvingRandomSearchCV", "IterativeImputer"}


def name_of(definition: Any) -> str:
    """Return the shortest path to a class or function, which outlives moves in its package."""
    name = definition.__name__
    home = getattr(definition, "__module__", None) or "scipy.special"  # its ufuncs name no module
    parts = ("sklearn._loss._loss" if home == "_loss" else home).split(".")
    for length in range(1, len(parts) + 1):
        module = sys.modules.get(".".join(parts[:length]))
        if name not in EXPERIMENTAL and getattr(module, name, None) is definition:
            return ".".join([*parts[:length], name])
    return ".".join([*parts, getattr(definition, "__qualname__", name)])


def resolve(name: str) -> Any:
    """Import what a name stands for."""
    try:
        return resolve_name(name)
    except (AttributeError, ValueError) as error:
        raise ImportError(f"{name} cannot be found under that name") from error


def is_trusted(name: str) -> bool:
    """Tell whether a qualified name is safe to load."""
    if name in NAMES:
        return True
    module, _, attribute = name.rpartition(".")
    if not (MODULES.fullmatch(module) and attribute.isidentifier()):
        return False
    found = resolve_name(name)
    home = getattr(found, "__module__", None) or ""
    if isinstance(found, type):
        return issubclass(found, np.generic) or bool(CLASS_HOMES.fullmatch(home))
    is_distribution = name.startswith("scipy.stats.") and hasattr(found, "freeze")
    rebuilds_cython_class = attribute.startswith("__pyx_unpickle_")
    return (
        isinstance(found, np.ufunc)
        or is_distribution
        or rebuilds_cython_class
        or bool(FUNCTION_HOMES.fullmatch(home))
    )


def untrusted(tree: Any, trusted: Any) -> list[str]:
    """Return the names that a tree needs beyond the safe ones and those in `trusted`."""
    named = {node.name for node in walk(tree) if isinstance(node, Named)}
    trusted = [trusted] if isinstance(trusted, str) or callable(trusted) else trusted
    vouched = {one if isinstance(one, str) else name_of(one) for one in trusted}
    # A user may know a class by a longer path than the file does.
    vouched |= {short for name in vouched for short in _shortened(name)}
    return sorted(
        name
        for name in names_in(tree) - vouched
        # Given an estimator's class, a file could call it with parameters that nothing checks.
        if not is_trusted(name) or (name in named and hasattr(resolve_name(name), "set_params"))
    )


def _shortened(name: str) -> list[str]:
    *modules, last = name.split(".")
    return [".".join([*modules[:length], last]) for length in range(1, len(modules))]
