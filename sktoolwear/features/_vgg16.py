"""Features from VGG16's frozen ImageNet base."""

from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open

from .._core.collection import CutCollection, Shape
from .._core.devices import resolve_device, to_tensor
from ..nn import VGG16
from ._backbone import BackboneFeatures

DEFAULT_WEIGHTS = "timm/vgg16.tv_in1k"
# A later upload to the repository must not change what a fit learns.
REVISIONS = {DEFAULT_WEIGHTS: "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"}
STRIDE = 32
DEPTH = 512


class VGG16Features(BackboneFeatures):
    """Run VGG16's frozen ImageNet base on colour images, and read its output as a sequence in time.

    ``(n, 3c, h, w)`` with values in [0, 1] becomes ``(n, c * 512 * (h // 32), w // 32)``. Each
    sensor channel's three planes are one image.

    Parameters
    ----------
    weights : str or path, default="timm/vgg16.tv_in1k"
        A Hugging Face repository, which is downloaded once (553 MB), or a local ``.safetensors`` or
        ``.pth`` file with the keys ``features.*``. The default is pinned to one revision.
        Without weights, `fit` raises.
    steps : {"time", "single"}, default="time"
        ``"single"`` flattens the whole feature map into one step, as the paper does.
    device : str, default="auto"
        The torch device; ``"auto"`` takes a CUDA device if there is one.

    Attributes
    ----------
    weights_ : dict of ndarray
        The base's weights (59 MB), so a stored model needs no network.

    See Also
    --------
    BackboneFeatures : The same step for any image model.

    Notes
    -----
    The images get ImageNet's normalisation, and the output is that of the last pooling layer. Each
    of its columns covers 32 of the image's.

    References
    ----------
    M. Umar et al., "Milling Machine Fault Diagnosis Using Acoustic Emission and Hybrid Deep
    Learning with Feature Optimization", Applied Sciences 14(22), 10404, 2024,
    doi:10.3390/app142210404.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import VGG16Features
    >>> VGG16Features().fit_transform(np.zeros((1, 3, 224, 224))).shape  # doctest: +SKIP
    (1, 3584, 7)
    """

    weights_: dict[str, np.ndarray]
    _parameter_constraints = BackboneFeatures._parameter_constraints | {"weights": [str, PathLike]}

    def __init__(
        self,
        weights: str | PathLike[str] = DEFAULT_WEIGHTS,
        *,
        steps: str = "time",
        device: str = "auto",
    ) -> None:
        self.weights = weights
        self.steps = steps
        self.device = device

    def __getstate__(self) -> dict[str, Any]:
        # A Path object would not load on another operating system.
        state = super().__getstate__() | {"weights": str(self.weights)}
        state.pop("module_", None)
        return state

    @cached_property
    def module_(self) -> VGG16:
        """The network, which is built from `weights_` and so is not stored."""
        with torch.device("meta"):
            base = VGG16()
        tensors = {key: to_tensor(value) for key, value in self.weights_.items()}
        base.load_state_dict(tensors, assign=True)
        return base.freeze()

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        resolve_device(self.device)
        self._output_shapes(cuts)
        path = _locate(self.weights)
        self.weights_ = _read_weights(path, path.stat().st_mtime_ns)
        self.__dict__.pop("module_", None)

    def output_shape(self, shape: Shape) -> Shape:
        n_planes, height, width = shape
        if n_planes % 3 or min(height, width) < STRIDE:
            raise ValueError(
                f"has shape {shape}, but VGG16 needs three colour channels for each image, and "
                f"images no smaller than {STRIDE} × {STRIDE}. Put Colorizer before this step."
            )
        n_features = n_planes // 3 * DEPTH * (height // STRIDE)
        n_steps = width // STRIDE
        return (n_features, n_steps) if self.steps == "time" else (n_features * n_steps, 1)


def _locate(weights: str | PathLike[str]) -> Path:
    if Path(weights).is_file():
        return Path(weights)
    cure = f"Give a .safetensors or .pth file, or a Hugging Face name such as {DEFAULT_WEIGHTS!r}."
    if not isinstance(weights, str) or Path(weights).suffix in (".safetensors", ".pth", ".pt"):
        raise FileNotFoundError(f"The VGG16 weights file {weights} does not exist. {cure}")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    source: dict[str, Any] = {"filename": "model.safetensors", "revision": REVISIONS.get(weights)}
    try:
        cached = try_to_load_from_cache(weights, **source)
        return Path(cached if isinstance(cached, str) else hf_hub_download(weights, **source))
    except Exception as error:  # the hub's client raises several libraries' errors
        raise OSError(
            f"The VGG16 weights={weights!r} are no local file and could not be downloaded "
            f"({type(error).__name__}). {cure}"
        ) from error


@lru_cache(maxsize=1)
def _read_weights(path: Path, modified: int) -> dict[str, np.ndarray]:
    with torch.device("meta"):
        shapes = {key: value.shape for key, value in VGG16().state_dict().items()}
    try:
        if path.suffix in (".pth", ".pt"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
            tensors = {key: stored[key] for key in shapes}
        else:
            with safe_open(path, "pt") as file:
                tensors = {key: file.get_tensor(key) for key in shapes}
        return {key: tensors[key].float().reshape(shapes[key]).numpy().copy() for key in shapes}
    except Exception as error:  # each reader has its own errors
        raise ValueError(
            f"{path} does not hold VGG16's weights under the keys features.* ({error}). Use "
            f"model.safetensors from {DEFAULT_WEIGHTS!r} on Hugging Face."
        ) from error
