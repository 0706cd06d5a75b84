"""Plain, slow implementations: what the tests check against and the benchmarks race against."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.fft import fft, fftfreq, ifft, next_fast_len
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfiltfilt
from torch import Tensor, nn

from sktoolwear.nn import HiMDTCN


def exact_scalogram(
    signal: np.ndarray, fs: float, frequencies: np.ndarray, n_columns: int = 224
) -> np.ndarray:
    """Return the RMS magnitude of the cmor1.5-1.0 transform, from its closed form in float64."""
    margin = int(6 * fs / frequencies.min())
    length = next_fast_len(len(signal) + 2 * margin)
    padding = (margin, length - len(signal) - margin)
    spectrum = fft(np.pad(signal - signal.mean(dtype=float), padding, "reflect"))
    edges = np.linspace(0, len(signal), n_columns + 1)
    rows = []
    for scale in fs / frequencies:
        gain = np.sqrt(scale) * np.exp(-(np.pi**2) * 1.5 * (scale * fftfreq(length) - 1) ** 2)
        power = np.abs(ifft(spectrum * gain)[margin : margin + len(signal)]) ** 2
        energy = np.interp(edges, np.arange(len(signal) + 1), np.r_[0, power.cumsum()])
        rows.append(np.diff(energy) / np.diff(edges))
    return np.sqrt(rows)


def plain_vgg16(weights: dict[str, np.ndarray]) -> nn.Module:
    layers: list[nn.Module] = []
    n_in = 3
    for n_out in [64, 64, 0, 128, 128, 0, 256, 256, 256, 0, 512, 512, 512, 0, 512, 512, 512, 0]:
        conv = [nn.Conv2d(n_in, n_out, 3, padding=1), nn.ReLU(inplace=True)] if n_out else []
        layers += conv or [nn.MaxPool2d(2)]
        n_in = n_out or n_in
    stack = nn.Sequential(*layers)
    stack.load_state_dict(
        {k.removeprefix("features."): torch.tensor(v) for k, v in weights.items()}
    )
    return stack.eval()


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(1, 1, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.conv(x.mean(-1).unsqueeze(1))).mT


def conv_block(n_in: int, dropout: float, size: int = 3, dilation: int = 1) -> list[nn.Module]:
    conv = nn.Conv1d(n_in, 32, size, padding=dilation * (size // 2), dilation=dilation)
    return [conv, nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(dropout)]


class PlainHiMDTCN(nn.Module):
    """Table 3 of the Hi-MDTCN paper, layer by layer."""

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        sensors: list[list[int]] | None = None,
        kernel_size: int = 3,
        pooling: str = "max",
        dropout: float = 0.2,
        branch_dropout: float | None = None,
        **unused: bool,
    ) -> None:
        super().__init__()
        branch_dropout = dropout if branch_dropout is None else branch_dropout
        self.sensors = sensors or [list(range(n_channels))]
        self.branches = nn.ModuleList(
            nn.Sequential(
                *conv_block(len(channels), branch_dropout, kernel_size),
                Attention() if len(channels) > 1 else nn.Identity(),
                nn.AdaptiveMaxPool1d(1) if pooling == "max" else nn.AdaptiveAvgPool1d(1),
            )
            for channels in self.sensors
        )
        self.fusion = nn.Sequential(
            *conv_block(32 * len(self.sensors), dropout),
            Attention(),
            *conv_block(32, dropout),
            Attention(),
            nn.Dropout(dropout),
        )
        self.temporal = nn.ModuleList(
            nn.Sequential(
                *conv_block(32, dropout, 3, d), *conv_block(32, dropout, 3, d), Attention()
            )
            for d in (1, 2, 4)
        )
        self.head = nn.Linear(32, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        windows = x.flatten(0, 1)
        pairs = zip(self.branches, self.sensors, strict=True)
        fused = self.fusion(torch.cat([branch(windows[:, own]) for branch, own in pairs], dim=1))
        sequence = fused.reshape(*x.shape[:2], 32).mT
        for block in self.temporal:
            sequence = torch.relu(sequence + block(sequence))
        return self.head(sequence.amax(-1))


def matching_layers(fast: HiMDTCN, plain: PlainHiMDTCN) -> list[tuple[nn.Module, nn.Module]]:
    """Pair each layer that has weights with its twin in the plain stack."""
    pairs = [(fast.head, plain.head)]
    for branch, stack in zip(fast.branches, plain.branches, strict=True):
        pairs += [(branch.pooled.conv, stack[0]), (branch.pooled.norm, stack[1])]
        pairs += [(branch.attention, stack[4].conv)] if branch.attention else []
    for block, stack in zip(fast.fusion, [plain.fusion[:5], plain.fusion[5:]], strict=False):
        pairs += [
            (block.linear, stack[0]),
            (block.norm, stack[1]),
            (block.attention, stack[4].conv),
        ]
    for block, stack in zip(fast.temporal, plain.temporal, strict=True):
        pairs += zip([*block.convs, *block.norms], [stack[i] for i in (0, 4, 1, 5)], strict=True)
        pairs += [(block.attention, stack[8].conv)]
    return pairs


def plain_chain(cuts: np.ndarray, n_threads: int = 1, fs: int = 50_000) -> np.ndarray:
    """Segment, filter, scale and window as the Hi-MDTCN paper does, in a loop over SciPy."""
    low = butter(4, 1600, fs=fs, output="sos")
    band = butter(4, (10, 5000), "bandpass", fs=fs, output="sos")

    def filtered(cut: np.ndarray) -> np.ndarray:
        change = np.diff(uniform_filter1d(np.linalg.norm(cut[:3], axis=0), 577))
        falling = change < -(np.abs(change).mean() + 3 * np.abs(change).std())
        stop = len(change) // 2 + np.argmax(falling[len(change) // 2 :])
        part = cut[:, stop - fs : stop]
        return np.vstack([sosfiltfilt(low, part[:3]), sosfiltfilt(band, part[3:6]), part[6:]])

    with ThreadPoolExecutor(n_threads) as pool:
        X = np.array(list(pool.map(filtered, cuts)), dtype=np.float32)
    X = (X - X.mean(axis=(0, 2), keepdims=True)) / X.std(axis=(0, 2), keepdims=True)
    return X.reshape(len(X), 7, -1, 1000).swapaxes(1, 2)
