"""The parts of the training loop: the callbacks, the weighted loss and batch norm's own pass."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback, EarlyStopping, Freezer, LRScheduler, Unfreezer
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import update_bn
from tqdm.auto import tqdm

from .._core.compat import acting_epoch
from ._batches import batch_sizes, cuts_of

WARMUP_SHARE = 0.1
SETTLING_BATCHES = 8
VALIDATION_SCORES = ("valid_loss", "valid_loss_best", "valid_acc", "valid_acc_best")


class CosineSchedule(LRScheduler):
    """Warm up and anneal the rate at every batch, if the net asks and has no other scheduler."""

    def __init__(self) -> None:
        super().__init__(LambdaLR, event_name="lr", step_every="batch")

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        schedulers = [one for _, one in net.callbacks_ if isinstance(one, LRScheduler)]
        self.is_on_ = net.lr_schedule == "cosine" and schedulers == [self]
        # A cycle of a stated length goes on from one call to the next.
        self.first_epoch_ = 0 if net.cycle_epochs else len(net.history)
        self.middles_: np.ndarray | None = None

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        if not self.is_on_:
            return
        if self.middles_ is None:  # the batches are known only now, after the split
            sizes = batch_sizes(net.get_iterator(dataset_train, training=True))
            self.middles_ = (sizes.cumsum() - sizes / 2) / sizes.sum()  # as shares of an epoch
        epochs = len(net.history) - 1 - self.first_epoch_ + self.middles_
        progress = epochs / (net.cycle_epochs or net.max_epochs)
        # Loshchilov and Hutter, "SGDR", 2017, equation 5, after a linear warm-up.
        annealed = (1 + np.cos(np.pi * (progress % 1))) / 2
        factors = (annealed * np.minimum(1, progress / WARMUP_SHARE)).tolist()
        # One scheduler an epoch, so that a callback may set a new lr between them.
        self.lr_scheduler_ = LambdaLR(net.optimizer_, lambda step: factors[step % len(factors)])

    def on_batch_end(self, net: Any, **kwargs: Any) -> None:
        if self.is_on_:
            super().on_batch_end(net, **kwargs)

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        # Between fits the optimiser holds the peak rates, for whatever schedule comes next.
        if self.is_on_:
            for group in net.optimizer_.param_groups:
                group["lr"] = group.pop("initial_lr", group["lr"])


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


def apply_overdue_freezers(net: Any) -> None:
    """Freeze and unfreeze, in their order, as the callbacks would have in the epochs so far.

    skorch's act in one epoch alone, which is over for one that is added to a fitted network.
    """
    freezers = [one for _, one in net.callbacks_ if isinstance(one, Freezer | Unfreezer)]
    for freezer in sorted(freezers, key=acting_epoch):
        if acting_epoch(freezer) <= len(net.history):
            parameters = freezer.named_parameters(net)
            for _, parameter in freezer.filter_parameters(freezer.patterns, parameters):
                freezer.fn(parameter)


def has_stopped_early(callbacks: Iterable[tuple[str, Any]]) -> bool:
    """Tell the ``KeyboardInterrupt`` with which ``EarlyStopping`` ends a fit from a user's."""
    return any(
        isinstance(callback, EarlyStopping) and callback.misses_ >= callback.patience
        for _, callback in callbacks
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
    reduction = criterion.reduction
    criterion.reduction = "none"
    try:
        total = criterion(output, target) @ x["sample_weight"].to(output)
    finally:
        criterion.reduction = reduction
    if reduction == "sum":
        return total
    # torch's mean divides by the sum of the rows' class weights.
    has_classes = output.ndim > 1 and getattr(criterion, "weight", None) is not None
    return total / (criterion.weight[target].sum() if has_classes else len(target))


def settle_batch_norm(module: torch.nn.Module, loader: Iterable[Any], device: torch.device) -> None:
    """Measure batch norm's statistics under the present weights, with dropout off.

    Running averages trail the weights, and after few steps they still remember their start. A layer
    that the module keeps out of training keeps its statistics.
    """
    # update_bn clears every layer that tracks statistics.
    frozen = [
        layer
        for layer in module.train().modules()
        if getattr(layer, "track_running_stats", False) and not layer.training
    ]
    for layer in frozen:
        layer.track_running_stats = False  # type: ignore[assignment]

    def batches() -> Iterator[torch.Tensor]:
        # By now update_bn has cleared batch norm's momentum, and set every layer to train.
        layers = module.eval().modules()
        norms: list[Any] = [
            layer
            for layer in layers
            if getattr(layer, "momentum", 0) is None and layer not in frozen
        ]
        n_seen = 0
        for x, targets in islice(loader, SETTLING_BATCHES):
            n_seen += len(targets)
            for norm in norms:
                norm.train().momentum = len(targets) / n_seen  # each cut counts alike
            yield cuts_of(x)

    # The shuffling draws from a copy of the generator, so watching a fit does not change it.
    with torch.random.fork_rng(devices=[]):
        update_bn(batches(), module.eval(), device)
    for layer in frozen:
        layer.track_running_stats = True  # type: ignore[assignment]
