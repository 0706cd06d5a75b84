"""The convolutional base of VGG16."""

from typing import Self

import torch
from torch import Tensor, nn

BLOCKS = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class VGG16(nn.Module):
    """VGG16's thirteen convolutions, with the usual ``features.*`` keys for their weights.

    It maps RGB images in [0, 1], of shape ``(batch, 3, height, width)``, to
    ``(batch, 512, height // 32, width // 32)``, and applies ImageNet's normalisation itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        n_in = 3
        for width, depth in BLOCKS:
            for _ in range(depth):
                self.features.extend([nn.Conv2d(n_in, width, 3, padding=1), nn.ReLU(inplace=True)])
                n_in = width
            self.features.append(nn.MaxPool2d(2))

    def freeze(self) -> Self:
        """Fix the weights, in the memory order that is fastest to apply."""
        for weight in self.requires_grad_(False).parameters():
            if weight.ndim == 4:
                weight.data = weight.contiguous(memory_format=torch.channels_last)
        return self

    def forward(self, x: Tensor) -> Tensor:
        """Return the last block's feature map."""
        mean, std = x.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        return self.features(((x - mean) / std).contiguous(memory_format=torch.channels_last))
