"""The multi-scale residual network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ._layers import BatchNorm, FeatureNetwork

N_SPLITS = 4


class MultiScaleResNet(FeatureNetwork):
    """The multi-scale ResNet, for input of shape ``(batch, n_channels, height, width)``.

    Parameters
    ----------
    n_channels : int
        Input channels.
    n_outputs : int
        Classes or targets.
    width : int, default=64
        Channels in the stem and the first stage, a multiple of 4. Each later stage doubles them.
    blocks_per_stage : int, default=2
        Residual blocks in each of the three stages.
    multiscale : bool, default=True
        ``False`` gives the plain ResNet, with neither split residuals nor parallel branches.
    crop : int, default=None
        Train on this many columns, drawn anew at each step, and answer with the mean over crops.
    """

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        width: int = 64,
        blocks_per_stage: int = 2,
        multiscale: bool = True,
        crop: int | None = None,
    ) -> None:
        super().__init__()
        if width % N_SPLITS:
            raise ValueError(f"width must be a multiple of {N_SPLITS}; got {width}.")
        self.crop = crop
        self.stem = nn.Sequential(conv_block(n_channels, width, 7, 2), nn.MaxPool2d(3, 2, 1))
        widths = [width, *(width << stage for stage in range(3) for _ in range(blocks_per_stage))]
        self.stages = nn.Sequential(
            *(ResidualBlock(*pair, multiscale) for pair in pairwise(widths))
        )
        self.fusion = ParallelScales(widths[-1]) if multiscale else nn.Identity()
        self.reduction = nn.Linear(widths[-1], 128)
        self.head = nn.Linear(128, n_outputs)

    def features(self, x: Tensor) -> Tensor:
        """Return the 128-value reduction."""
        return self.over_crops(self._crop_features, x, dim=3)

    def _crop_features(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        return self.reduction(self.fusion(self.stages(self.stem(x))).mean((2, 3))).relu()


def conv_block(
    n_in: int, n_out: int, size: int, stride: int = 1, dilation: int = 1, relu: bool = True
) -> nn.Sequential:
    """Return a convolution, its batch norm and, unless a shortcut comes first, a ReLU."""
    conv = nn.Conv2d(n_in, n_out, size, stride, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(conv, BatchNorm(n_out), nn.ReLU(inplace=True) if relu else nn.Identity())


class ResidualBlock(nn.Module):
    """A basic block that halves the image where it widens."""

    def __init__(self, n_in: int, n_out: int, multiscale: bool) -> None:
        super().__init__()
        widens = n_in != n_out
        self.first = conv_block(n_in, n_out, 3, 1 + widens)
        self.second = SplitScales(n_out) if multiscale else conv_block(n_out, n_out, 3, relu=False)
        self.shortcut = conv_block(n_in, n_out, 1, 2, relu=False) if widens else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x)) + self.shortcut(x)).relu()


class SplitScales(nn.Module):
    """Split residuals: each group of channels also sees the one before, so its field is wider."""

    def __init__(self, width: int) -> None:
        super().__init__()
        group = width // N_SPLITS
        self.split = conv_block(width, width, 1)
        self.convs = nn.ModuleList(conv_block(group, group, 3) for _ in range(N_SPLITS - 1))
        self.merge = conv_block(width, width, 1, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = self.split(x).chunk(N_SPLITS, dim=1)
        outputs = [first]
        for conv, group in zip(self.convs, others, strict=True):
            outputs.append(conv(group + outputs[-1] if len(outputs) > 1 else group))
        return self.merge(torch.cat(outputs, dim=1))


class ParallelScales(nn.Module):
    """A 1 × 1, a 3 × 3 and two dilated convolutions side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.paths = nn.ModuleList(
            conv_block(width, width // 4, size, dilation=dilation)
            for size, dilation in [(1, 1), (3, 1), (3, 2), (3, 4)]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([path(x) for path in self.paths], dim=1)
