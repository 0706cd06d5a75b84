"""The hierarchical multi-scale dilated temporal convolutional network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._layers import BatchNorm, FeatureNetwork
from ._pooled_conv import PooledConv


class HiMDTCN(FeatureNetwork):
    """Hi-MDTCN, for input of shape ``(batch, n_windows, n_channels, size)``.

    Parameters
    ----------
    n_channels : int
        Input channels.
    n_outputs : int
        Classes or targets.
    sensors : list of lists of int, default=None
        The channels of each branch; ``None`` is one branch over all.
    width : int, default=32
        Channels in every hidden layer.
    kernel_size : int, default=3
        The odd length of the branches' filters.
    pooling : {"max", "mean"}, default="max"
        How a branch pools over a window. The mean is steadier where signals have stray bursts.
    dilations : sequence of int, default=(1, 2, 4)
        One residual block across windows for each.
    dropout : float, default=0.2
        Dropout probability.
    attention : bool, default=True
        Whether channels are weighted by attention.
    causal : bool, default=False
        Whether the residual blocks see only earlier windows.
    crop : int, default=None
        Train on this many windows, drawn anew at each step, and answer with the mean over crops.
    pointwise_attention : bool, default=False
        Whether the residual blocks' attention is a 1 × 1 convolution, which mixes all channels, as
        in the paper's section 4.3. Otherwise it spans three channels, as in the other blocks.
    """

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        sensors: Sequence[Sequence[int]] | None = None,
        width: int = 32,
        kernel_size: int = 3,
        pooling: str = "max",
        dilations: Sequence[int] = (1, 2, 4),
        dropout: float = 0.2,
        attention: bool = True,
        causal: bool = False,
        crop: int | None = None,
        pointwise_attention: bool = False,
    ) -> None:
        super().__init__()
        if kernel_size % 2 == 0:
            raise ValueError(f"kernel_size must be odd; got {kernel_size}.")
        if pooling not in ("max", "mean"):
            raise ValueError(f"pooling must be 'max' or 'mean'; got {pooling!r}.")
        self.crop = crop
        groups = [range(n_channels)] if sensors is None else sensors
        self.branches = nn.ModuleList(
            SensorBranch(channels, width, kernel_size, pooling, attention) for channels in groups
        )
        self.fusion = nn.Sequential(
            FusionBlock(width * len(groups), width, dropout, attention),
            FusionBlock(width, width, dropout, attention),
            nn.Dropout(dropout),
        )
        kind = PointwiseAttention if pointwise_attention else ChannelAttention
        block_attention = kind if attention else None
        self.temporal = nn.Sequential(
            *(DilatedBlock(width, step, dropout, block_attention, causal) for step in dilations)
        )
        self.head = nn.Linear(width, n_outputs)

    def features(self, x: Tensor) -> Tensor:
        """Return one vector of `width` values a cut."""
        return self.over_crops(self._crop_features, x, dim=1)

    def _crop_features(self, x: Tensor) -> Tensor:
        per_window = self.fusion(torch.cat([branch(x) for branch in self.branches], dim=1))
        return self.temporal(per_window.unflatten(0, x.shape[:2])).amax(1)


class ChannelAttention(nn.Module):
    """Turn each channel's mean into a weight, by a convolution across neighbouring channels."""

    taps: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        # As one banded matrix, the convolution is a single product.
        offsets = torch.arange(width)[:, None] - torch.arange(width)
        taps = (offsets[..., None] == torch.arange(-1, 2)).float()
        self.register_buffer("taps", taps, persistent=False)
        self.weight = nn.Parameter(torch.empty(3).uniform_(-(3**-0.5), 3**-0.5))

    def forward(self, means: Tensor) -> Tensor:
        return torch.sigmoid(means @ (self.taps @ self.weight))


class PointwiseAttention(nn.Linear):
    """Turn the channels' means into weights, by a 1 × 1 convolution: a linear layer."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width)

    def forward(self, input: Tensor) -> Tensor:
        return torch.sigmoid(super().forward(input))


class SensorBranch(nn.Module):
    """Reduce one sensor's channels to `width` values a window.

    There is no dropout. Before the pooling, where the paper has it, it only swaps a maximum for its
    runner-up; right after, it would erase whole features, which costs accuracy.
    """

    def __init__(
        self,
        channels: Sequence[int],
        width: int,
        kernel_size: int,
        pooling: str,
        attention: bool,
    ) -> None:
        super().__init__()
        indices = [int(channel) for channel in channels]
        adjacent = indices == list(range(indices[0], indices[-1] + 1))
        self.channels = slice(indices[0], indices[-1] + 1) if adjacent else indices
        self.attention = ChannelAttention(width) if attention and len(indices) > 1 else None
        self.pooled = PooledConv(len(indices), width, kernel_size)
        self.pooling = pooling

    def forward(self, x: Tensor) -> Tensor:
        windows = x[:, :, self.channels].flatten(0, 1)
        if self.attention is None:
            return self.pooled(windows, {self.pooling})[self.pooling]
        pooled = self.pooled(windows, {self.pooling, "mean"})
        # The weights are positive, so they commute with the pooling.
        return pooled[self.pooling] * self.attention(pooled["mean"])


class FusionBlock(nn.Module):
    """The paper's convolution on length one, where only the centre tap meets data."""

    def __init__(self, n_inputs: int, width: int, dropout: float, attention: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(n_inputs, width)
        self.norm = BatchNorm(width)
        self.dropout = nn.Dropout(dropout)
        self.attention = ChannelAttention(width) if attention else None

    def forward(self, x: Tensor) -> Tensor:
        x = self.dropout(self.norm(self.linear(x)).relu())
        return x if self.attention is None else x * self.attention(x)


class DilatedBlock(nn.Module):
    """Two dilated convolutions and a shortcut, on ``(batch, n_windows, width)``."""

    def __init__(
        self, width: int, dilation: int, dropout: float, attention: type | None, causal: bool
    ) -> None:
        super().__init__()
        self.dilation = dilation
        self.padding = (0, 0, 2 * dilation, 0) if causal else (0, 0, dilation, dilation)
        # At this size a product with the three taps beats torch's dilated convolution severalfold.
        self.convs = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(2))
        self.norms = nn.ModuleList(BatchNorm(width) for _ in range(2))
        self.dropout = nn.Dropout(dropout)
        self.attention = attention(width) if attention else None

    def forward(self, x: Tensor) -> Tensor:
        n_windows = x.shape[1]
        y = x
        for conv, norm in zip(self.convs, self.norms, strict=True):
            taps = F.pad(y, self.padding).unfold(1, n_windows, self.dilation).permute(0, 3, 1, 2)
            y = self.dropout(norm(conv(taps.reshape(x.shape[0] * n_windows, -1))).relu()).view_as(x)
        if self.attention is not None:
            y = y * self.attention(y.mean(1)).unsqueeze(1)
        return (x + y).relu()
