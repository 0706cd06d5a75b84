"""Features from any frozen image model."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from .._core.collection import CutCollection, Shape
from .._core.compat import StrOptions
from .._core.devices import resolve_device, to_tensor
from .._core.transformer import CutTransformer

# Pixels run at once. Two full-size images keep the first layers' activations near the cache.
CHUNK_PIXELS = 2 * 224 * 224


class BackboneFeatures(CutTransformer):
    """Run a frozen torch model on colour images, and read its feature map as a sequence in time.

    The input is ``(n, 3c, height, width)`` with values in [0, 1]; each sensor channel's three
    planes are one image. A feature map of ``(depth, rows, columns)`` for each gives the output
    ``(n, c * depth * rows, columns)``.

    Parameters
    ----------
    module : torch.nn.Module
        The model, which is copied and never changed. Its ``forward_features`` is called if it has
        one, as timm's models do, and otherwise the model itself.
    steps : {"time", "single"}, default="time"
        ``"single"`` flattens the whole feature map into one step.
    device : str, default="auto"
        The torch device; ``"auto"`` takes a CUDA device if there is one.

    Attributes
    ----------
    module_ : torch.nn.Module
        The copy, in evaluation mode.

    See Also
    --------
    VGG16Features : This step with VGG16, which it downloads.

    Notes
    -----
    The images are normalised by the ``mean`` and ``std`` in a timm model's ``pretrained_cfg``. Any
    other model gets them as they are.

    Of a list or a dictionary of outputs, the deepest map is taken: the last of the list, or the
    dictionary's first entry, as in Hugging Face's models. A transformer's tokens,
    ``(tokens, depth)``, are a step each, and a vector is one step.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> from sktoolwear import BackboneFeatures
    >>> step = BackboneFeatures(nn.Conv2d(3, 5, kernel_size=16, stride=16))
    >>> step.fit_transform(np.zeros((1, 3, 32, 64))).shape
    (1, 10, 4)
    """

    module_: Any
    input_layout = "images"
    batch_values = 2**22
    _parameter_constraints = {
        "module": [torch.nn.Module],
        "steps": [StrOptions({"time", "single"})],
        "device": "no_validation",
    }

    def __init__(
        self, module: torch.nn.Module, *, steps: str = "time", device: str = "auto"
    ) -> None:
        self.module = module
        self.steps = steps
        self.device = device

    def __getstate__(self) -> dict[str, Any]:
        # A pickle of tensors on a GPU would not load without one. The next batch moves them back.
        if "module_" in vars(self):
            self.module_.cpu()
        return super().__getstate__()

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        resolve_device(self.device)
        self.module_ = deepcopy(self.module).float().eval()

    def output_shape(self, shape: Shape) -> Shape | None:
        if shape[0] % 3:
            raise ValueError(
                f"has shape {shape}, but {type(self).__name__} needs three colour channels for "
                "each image. Put Colorizer before this step."
            )
        return None

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        if batch.min() < -1e-3 or batch.max() > 1.001:
            raise ValueError(
                f"{type(self).__name__} needs colours in [0, 1], but X holds values from "
                f"{batch.min():g} to {batch.max():g}. Put Colorizer before this step."
            )
        device = resolve_device(self.device, fitted=True)
        module = self.module_.to(device)
        images = to_tensor(batch).reshape(-1, 3, *batch.shape[2:])
        pixels = CHUNK_PIXELS if device.type == "cpu" else 32 * CHUNK_PIXELS
        with torch.inference_mode():
            chunks = images.split(max(1, pixels // images[0, 0].numel()))
            maps = torch.cat([_feature_map(module, chunk.to(device)).cpu() for chunk in chunks])
        n_steps = maps.shape[-1] if self.steps == "time" else 1
        return maps.reshape(len(batch), -1, n_steps).numpy()


def _feature_map(module: Any, images: torch.Tensor) -> torch.Tensor:
    """Return the module's output for each image, with the steps on the last axis."""
    if config := getattr(module, "pretrained_cfg", None):
        mean, std = images.new_tensor([config["mean"], config["std"]])[..., None, None]
        images = (images - mean) / std
    output = getattr(module, "forward_features", module)(images)
    if isinstance(output, Mapping):
        output = next(iter(output.values()))
    elif isinstance(output, list | tuple):
        output = output[-1]
    if output.ndim == 2:
        return output[..., None]
    has_depth_last = output.ndim == 3 or getattr(module, "output_fmt", None) == "NHWC"
    return output.movedim(-1, 1) if has_depth_last else output
