"""Layers that several architectures share."""

import math
from collections.abc import Callable
from numbers import Integral

import torch
from sklearn.utils import check_scalar
from torch import Tensor, nn
from torch.nn import functional as F


class FeatureNetwork(nn.Module):
    """A network whose last layer, `head`, is linear in `features`."""

    head: nn.Linear
    crop: int | None = None

    def features(self, x: Tensor) -> Tensor:
        """Return the input of the last layer, of shape ``(batch, head.in_features)``."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        """Return logits or scaled targets, of shape ``(batch, n_outputs)``."""
        return self.head(self.features(x))

    def over_crops(self, features: Callable[[Tensor], Tensor], x: Tensor, dim: int) -> Tensor:
        """Apply `features` to `crop` entries of a four-dimensional input's `dim` at a time.

        Training draws them at random, and keeps their order. Otherwise interleaved crops cover the
        cut, and their features are averaged.
        """
        if self.crop is None or (length := x.shape[dim]) <= self.crop:
            return features(x)
        check_scalar(self.crop, "crop", Integral, min_val=1)
        x = x.movedim(dim, 1)
        if self.training:
            chosen = torch.rand(x.shape[:2], device=x.device).topk(self.crop).indices.sort().values
            return features(x.take_along_dim(chosen[..., None, None], dim=1).movedim(1, dim))
        n_crops = math.ceil(length / self.crop)
        chosen = torch.linspace(0, length - 1, n_crops * self.crop, device=x.device).round().long()
        crops = x[:, chosen.view(-1, n_crops).T].flatten(0, 1)
        return features(crops.movedim(1, dim)).unflatten(0, (-1, n_crops)).mean(1)


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation for any rank, which survives a batch of one value per channel."""

    def _check_input_dim(self, input: Tensor) -> None:
        pass

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.numel() > input.shape[1]:
            return super().forward(input)
        return F.batch_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


class FrameEmbedding(nn.Module):
    """Shorten ``(batch, channels, times)`` to a sequence ``(batch, n_steps, width)``."""

    def __init__(self, n_channels: int, width: int, n_steps: int) -> None:
        super().__init__()
        self.n_steps = n_steps
        self.conv = nn.Conv1d(n_channels, width, 15, stride=4, padding=7, bias=False)
        self.norm = BatchNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.relu(self.norm(self.conv(x)))
        return F.adaptive_avg_pool1d(x, min(self.n_steps, x.shape[-1])).mT
