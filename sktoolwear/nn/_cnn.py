"""A small convolutional network for signals, spectra and images."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._layers import BatchNorm, FeatureNetwork

N_REGIONS = 4


class CNN(FeatureNetwork):
    """Three convolutions and a hidden layer, for ``(batch, n_channels, height, width)``.

    Signals may also come as ``(batch, n_channels, n_times)``.

    Parameters
    ----------
    n_channels : int
        Input channels.
    n_outputs : int
        Classes or targets.
    n_dims : {1, 2}, default=2
        1 for signals and spectra, whose height is one; 2 for images.
    width : int, default=16
        Filters in the first convolution. Each later one doubles them.
    """

    def __init__(self, n_channels: int, n_outputs: int, n_dims: int = 2, width: int = 16) -> None:
        super().__init__()
        size, stride, padding = (
            ((1, 9), (1, 4), (0, 4)) if n_dims == 1 else ((3, 3), (2, 2), (1, 1))
        )
        # A few regions along frequency remain, because a peak's position matters.
        self.regions = (1, N_REGIONS) if n_dims == 1 else (N_REGIONS, 1)
        self.convs = nn.Sequential()
        for n_in, n_out in pairwise([n_channels, width, 2 * width, 4 * width]):
            conv = nn.Conv2d(n_in, n_out, size, stride, padding, bias=False)
            self.convs.extend([conv, BatchNorm(n_out), nn.ReLU(inplace=True)])
        self.hidden = nn.Linear(4 * width * N_REGIONS, 64)
        self.head = nn.Linear(64, n_outputs)

    def features(self, x: Tensor) -> Tensor:
        """Return the hidden layer's 64 activations."""
        images = x.unsqueeze(2) if x.ndim == 3 else x
        maps = self.convs(images.contiguous(memory_format=torch.channels_last))
        return self.hidden(F.adaptive_avg_pool2d(maps, self.regions).flatten(1)).relu()
