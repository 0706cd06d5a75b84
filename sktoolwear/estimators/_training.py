"""The parts of the training loop: the data set, the callbacks and the last pass for batch norm."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from tqdm.auto import tqdm

from .._compat import is_batch_norm
from .._rows import Rows
from .._torch import to_tensor

WARMUP_SHARE = 0.1


class RowDataset(torch.utils.data.Dataset):
    """Read one cut at a time, so that a memory map or a view is never copied whole."""

    def __init__(self, rows: Rows, targets: np.ndarray) -> None:
        if len(rows) != len(targets):
            raise ValueError(f"X has {len(rows)} cuts, but y has {len(targets)} values.")
        shapes = rows.shapes
        for position, shape in enumerate(shapes):
            if shape != shapes[0]:
                raise ValueError(
                    f"{rows.name(position)} has shape {shape}, but the first cut has {shapes[0]}. "
                    "A network trains on one shape: put CutSegmenter(duration=...) or "
                    "Windower(n_windows=...) before it."
                )
        self.rows = rows
        self.targets = targets

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> tuple[torch.Tensor, Any]:
        return to_tensor(self.rows.read(slice(position, position + 1))[0]), self.targets[position]


class CosineSchedule(Callback):
    """Warm up and anneal the learning rate at every batch, if the net asks for it."""

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        self.n_rows_, self.n_seen_ = len(dataset_train), 0

    def on_batch_begin(self, net: Any, batch: Any = None, training: bool = False, **_: Any) -> None:
        if not training or net.lr_schedule != "cosine":
            return
        n_batch = len(batch[0])
        epoch = len(net.history) - 1 + (self.n_seen_ + n_batch / 2) / self.n_rows_
        self.n_seen_ += n_batch
        progress = epoch / (net.cycle_epochs or net.max_epochs)
        factor = (1 + math.cos(math.pi * (progress % 1))) / 2 * min(1, progress / WARMUP_SHARE)
        self.rates_ = [group["lr"] for group in net.optimizer_.param_groups]
        for group in net.optimizer_.param_groups:
            group["lr"] *= factor
        net.history.record_batch("lr", net.optimizer_.param_groups[0]["lr"])

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        # Between steps the optimiser holds the peak rates, so set_params(lr=...) keeps its meaning.
        if training and net.lr_schedule == "cosine":
            for group, rate in zip(net.optimizer_.param_groups, self.rates_, strict=True):
                group["lr"] = rate


class StopOnDivergence(Callback):
    """Raise as soon as the loss is no longer a number."""

    def on_batch_end(self, net: Any, loss: Any = None, **kwargs: Any) -> None:
        if not torch.isfinite(loss):
            raise ValueError(
                f"The loss became NaN or infinite in epoch {len(net.history)}. Most likely the "
                f"learning rate (lr={net.lr:g}) is too high, or the input is not scaled: lower "
                "lr, or put ChannelScaler or StandardScaler before the network."
            )


class EpochBar(Callback):
    """Show one progress bar for the whole fit, under ``verbose=1``."""

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.bar_ = None
        if net.verbose == 1:
            self.bar_ = tqdm(total=net.max_epochs, desc=type(net).__name__, unit="epoch")

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        if self.bar_ is not None:
            self.bar_.set_postfix(loss=net.history[-1, "train_loss"], refresh=False)
            self.bar_.update()

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        if self.bar_ is not None:
            self.bar_.close()


def settle_batch_norm(module: torch.nn.Module, batches: Iterable[torch.Tensor]) -> None:
    """Measure batch norm's statistics under the final weights, with dropout off.

    Running averages trail the weights, and after few steps they still remember their start.
    """
    layers: list[Any] = [layer for layer in module.modules() if is_batch_norm(layer)]
    momenta = {layer: layer.momentum for layer in layers}
    module.eval()
    if not momenta:
        return
    n_seen = 0
    with torch.no_grad():
        for batch in batches:
            n_seen += len(batch)
            for layer in momenta:
                layer.train().momentum = len(batch) / n_seen
            module(batch)
    for layer, momentum in momenta.items():
        layer.eval().momentum = momentum
