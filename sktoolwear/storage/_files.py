"""Store a fitted model in one file that starts no program, when it is opened or later."""

import json
import warnings
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._core.atomic import atomic_writer
from .._core.recording import ChannelName
from ._build import build
from ._describe import describe
from ._format_1 import read_format_1
from ._from_format_1 import from_format_1
from ._from_format_2 import from_format_2
from ._inputs import channels_of, rate_of
from ._names import untrusted
from ._tree import names_in, read_tree, write_tree

FORMAT_VERSION = 3
MANIFEST = "sktoolwear.json"


def save_model(
    model: Any,
    path: str | PathLike[str],
    *,
    fs: float | None = None,
    channel_names: Sequence[str] | None = None,
    trusted: Sequence[Any] = (),
) -> None:
    """Write a fitted model to one file. An interrupted save leaves any earlier file as it was.

    Parameters
    ----------
    model : estimator or ToolMonitor
        A fitted Pipeline, search or single step.
    path : path
        The file to write; ``.skops`` is the usual extension.
    fs : float, default=None
        The sampling rate that new recordings must have, for :func:`read_model_info`. It is read
        from the model where that knows it, and another value is an error.
    channel_names : list of str, default=None
        The channels that new recordings must have, in the model's order; likewise.
    trusted : list of str or types, default=()
        What you will pass to :func:`load_model`. A warning names whatever else it will need.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sktoolwear import make_svm_pipeline
    >>> from sktoolwear.datasets import make_milling
    >>> from sktoolwear.io import load_model, save_model
    >>> cuts = make_milling(n_tools=1, n_cuts=8, random_state=0)
    >>> model = make_svm_pipeline(cuts.fs).fit(cuts.data, cuts.target)
    >>> with TemporaryDirectory() as folder:
    ...     save_model(model, Path(folder, "svm.skops"))
    ...     loaded = load_model(Path(folder, "svm.skops"))
    >>> bool((loaded.predict(cuts.data) == model.predict(cuts.data)).all())
    True
    """
    if isinstance(model, str | PathLike):
        raise TypeError("The model comes first: save_model(model, path).")
    if hasattr(model, "fit"):
        check_is_fitted(model)
    rate = rate_of(model, fs)
    names = channels_of(model, channel_names)
    try:
        tree = describe(model)
        build(tree)
    except Exception as error:  # each class has errors of its own
        raise ValueError(
            f"The model cannot be stored: {error}. A file holds plain data, and only the names of "
            "classes and functions. Define yours at the top level of a module, with def in place "
            "of a lambda."
        ) from error
    if needed := untrusted(tree, trusted):
        warnings.warn(
            f"Loading {path} will need trusted={needed}. Pass that here too, to say that you know.",
            stacklevel=2,
        )
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": _versions(tree),
        "fs": rate,
        "channel_names": names,
        "channels_in_files": [name.source for name in names or []],
    }
    with (
        atomic_writer(Path(path)) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
        write_tree(archive, tree)


def read_model_info(path: str | PathLike[str]) -> Bunch:
    """Read what a model file says about itself, without loading the model.

    Parameters
    ----------
    path : path
        A file from :func:`save_model`.

    Returns
    -------
    Bunch
        ``fs`` and ``channel_names``, to pass to :func:`read_signal`; ``format_version``; and
        ``versions``, those of the libraries that wrote it.
    """
    with Path(path).open("rb") as file:
        try:
            info = Bunch(**json.loads(zipfile.ZipFile(file).read(MANIFEST)))
            newer = info["format_version"] > FORMAT_VERSION
        except Exception as error:  # zip, zlib and JSON have errors of their own
            raise ValueError(
                f"{path} is truncated or damaged, or was not written by save_model ({error}). "
                "Copy it again."
            ) from error
    if newer:
        raise ValueError(
            f"{path} has format version {info.format_version}, which is newer than this "
            f"sktoolwear reads ({FORMAT_VERSION}). Upgrade sktoolwear."
        )
    if sources := info.pop("channels_in_files", None):
        info.channel_names = list(map(ChannelName, info.channel_names, sources))
    return info


def load_model(path: str | PathLike[str], *, trusted: Sequence[Any] = ()) -> Any:
    """Load a model that :func:`save_model` wrote.

    Parameters
    ----------
    path : path
        The file.
    trusted : list of str or types, default=()
        Types and functions to allow beyond sktoolwear's and the libraries' own, such as a step of
        yours. Loading imports them and may call them, so list only what you know.

    Returns
    -------
    estimator or ToolMonitor
        The fitted model.
    """
    info = read_model_info(path)
    try:
        with zipfile.ZipFile(path) as archive:
            is_first = info.format_version == 1
            tree = from_format_1(read_format_1(archive)) if is_first else read_tree(archive)
        if info.format_version <= 2:
            tree = from_format_2(tree)
        if not (unknown := untrusted(tree, trusted)):
            return build(tree)
    except ImportError as error:
        raise ImportError(
            f"{path} needs code that cannot be imported here ({error}). Install it or, if it is "
            f"your own, define it first. The file was written with {info.versions}."
        ) from error
    except Exception as error:  # zip, JSON, NumPy and each estimator have errors of their own
        raise ValueError(
            f"{path} could not be loaded ({type(error).__name__}: {error}). It is damaged, or "
            f"needs the versions that wrote it: {info.versions}."
        ) from error
    raise TypeError(
        f"{path} holds types that are not trusted: {unknown}. If you know what each of them is, "
        f"pass trusted={unknown}."
    )


def _versions(tree: Any) -> dict[str, str]:
    used = {name.partition(".")[0] for name in names_in(tree)} & {"skorch", "torch"}
    libraries = ["sktoolwear", "scikit-learn", "numpy", "scipy", *sorted(used)]
    return {name: version(name) for name in libraries}
