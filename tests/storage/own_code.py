"""A user's module of steps and networks, which a fresh process imports by this name."""

import numpy as np
from scipy.signal import hilbert
from torch import nn

import sktoolwear as sk


def envelope(signals, gain=1):
    return gain * np.abs(hilbert(signals))


class PeakScaler(sk.CutTransformer):
    def fit_cuts(self, cuts, y):
        self.peak_ = max(np.abs(cut).max() for cut in cuts)
        self._offset = np.mean(y)

    def transform_batch(self, batch):
        return batch / self.peak_ + self._offset

    @classmethod
    def doubled(cls, cut):
        return 2 * cut


class Small(nn.Module):
    def __init__(self, n_channels, n_outputs):
        super().__init__()
        self.conv = nn.Conv1d(n_channels, 4, 3)
        self.features = nn.Sequential(self.conv, nn.ReLU())  # one layer under two names
        self.head = nn.Linear(4, n_outputs)

    def forward(self, x):
        return self.head(self.features(x).mean(2))
