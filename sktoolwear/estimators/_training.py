"""The parts of the training loop: the callbacks, the weighted loss and batch norm's own pass."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from skorch.callbacks import Callback
from tqdm.auto import tqdm

from .._core.compat import is_batch_norm
from ._batches import cuts_of, rows_per_epoch

WARMUP_SHARE = 0.1
VALIDATION_SCORES = ("valid_loss", "valid_loss_best", "valid_acc", "valid_acc_best")


class CosineSchedule(Callback):
    """Warm up and anneal the learning rate at every batch, if the net asks for it."""

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        self.n_rows_ = rows_per_epoch(dataset_train, net.get_params_for("iterator_train"))
        self.n_seen_ = 0

    def on_batch_begin(self, net: Any, batch: Any = None, training: bool = False, **_: Any) -> None:
        if not training or net.lr_schedule != "cosine":
            return
        n_batch = len(cuts_of(batch[0]))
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


def check_needs_no_split(callbacks: Iterable[tuple[str, Any]]) -> None:
    """Refuse a callback that waits for a score on held-out rows."""
    for name, callback in callbacks:
        if (monitor := getattr(callback, "monitor", None)) in VALIDATION_SCORES:
            on_train = "train_loss_best" if monitor.endswith("_best") else "train_loss"
            raise ValueError(
                f"{name} watches {monitor!r}, but no rows are held out. Give the network "
                f"train_split=ValidSplit(...), or give {name} monitor={on_train!r}."
            )


def weighted_loss(criterion: Any, output: torch.Tensor, target: torch.Tensor, x: Any) -> Any:
    """Return the criterion's value, with each row's term times its weight if the batch has any."""
    if not isinstance(x, dict):
        return criterion(output, target)
    if not hasattr(criterion, "reduction"):
        raise ValueError(
            f"sample_weight needs each row's loss, but {type(criterion).__name__} has no "
            "attribute 'reduction' to set to 'none'. Add one, as torch's losses have."
        )
    reduction, criterion.reduction = criterion.reduction, "none"
    try:
        total = criterion(output, target) @ x["sample_weight"].to(output)
    finally:
        criterion.reduction = reduction
    if reduction == "sum":
        return total
    # torch's mean divides by the sum of the rows' class weights.
    has_classes = output.ndim > 1 and getattr(criterion, "weight", None) is not None
    return total / (criterion.weight[target].sum() if has_classes else len(target))


def settle_batch_norm(module: torch.nn.Module, batches: Iterable[torch.Tensor]) -> None:
    """Measure batch norm's statistics under the present weights, with dropout off.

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
