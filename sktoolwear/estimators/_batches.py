"""How cuts reach the training loop: the data set, its split and its batches."""

import math
from collections.abc import Callable, Iterator, Sized
from copy import copy
from typing import Any, Self

import numpy as np
import torch
from skorch.dataset import Dataset, ValidSplit
from torch.utils.data import DataLoader, RandomSampler, Subset

from .._core.collection import CutCollection
from .._core.devices import to_tensor


class CutDataset(Dataset):
    """Read one cut at a time, so that a memory map or a view is never copied whole.

    A weighted cut comes as ``{"X": cut, "sample_weight": weight}``, which is skorch's convention.
    """

    def __init__(
        self, cuts: CutCollection, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        if len(cuts) != len(targets):
            raise ValueError(f"X has {len(cuts)} cuts, but y has {len(targets)} values.")
        cuts.check_one_shape()
        self.cuts = cuts
        self.positions = np.arange(len(cuts))
        self.y = targets
        # At a mean of one, the weights' unit leaves the learning rate alone.
        self.weights = None if weights is None else weights / weights[weights > 0].mean()

    @property
    def X(self) -> Self:
        """What a scoring callback without a cache passes to ``predict``."""
        return self

    def take(self, indices: Any) -> Self:
        """Return some of the rows."""
        part = copy(self)
        part.positions = self.positions[indices]
        part.y = self.y[indices]
        part.weights = None if self.weights is None else self.weights[indices]
        return part

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if index >= len(self):
            raise IndexError(
                f"Row {index} was asked for, but there are {len(self)}. A sampler must count the "
                "training rows alone: hold rows out with predefined_split, or use sample_weight."
            )
        position = self.positions[index]
        cut = to_tensor(self.cuts.read(slice(position, position + 1))[0])
        if self.weights is None:
            return cut, self.y[index]
        return {"X": cut, "sample_weight": self.weights[index]}, self.y[index]


def cuts_of(x: Any) -> torch.Tensor:
    """Return a batch's cuts, without their weights."""
    return x["X"] if isinstance(x, dict) else x


def augmented(x: Any, augment: Callable[[torch.Tensor], Any], device: torch.device) -> Any:
    """Return a batch with its cuts as `augment` changes them, and their weights as they were."""
    cuts = cuts_of(x)
    changed = augment(cuts.to(device))
    if not isinstance(changed, torch.Tensor) or changed.shape[:1] != cuts.shape[:1]:
        raise ValueError(
            f"augment must return one tensor with a row for each of the batch's {len(cuts)} cuts; "
            f"got {type(changed).__name__}{tuple(getattr(changed, 'shape', ()))}."
        )
    changed = changed.to(cuts.dtype)
    return x | {"X": changed} if isinstance(x, dict) else changed


def flattened(dataset: Any) -> Any:
    """Return a subset of our rows as a `CutDataset`, and any other data set as it is."""
    if isinstance(dataset, Subset) and isinstance(whole := flattened(dataset.dataset), CutDataset):
        return whole.take(np.asarray(dataset.indices, dtype=int))
    return dataset


def without_weightless(dataset: Any) -> Any:
    """Leave out the rows of weight zero, which would still count in batch norm."""
    if not isinstance(dataset, CutDataset) or dataset.weights is None:
        return dataset
    if not dataset.weights.any():
        raise ValueError(
            "sample_weight is zero for every row on one side of train_split. Leave the rows of "
            "weight zero out, or use another split."
        )
    return dataset.take(dataset.weights > 0)


def contents(dataset: Any) -> tuple[Any, Any]:
    """Return a user's data set as the ``X`` and ``y`` that ``fit`` would take."""
    if type(dataset) is Dataset:
        return dataset.X, dataset.y
    pairs = [dataset[index] for index in range(len(dataset))]
    return [np.asarray(cut) for cut, _ in pairs], np.array([np.asarray(y) for _, y in pairs])


def seeded(split: Any, seed: int) -> Any:
    """Return a `ValidSplit` that draws from `seed`, unless it or its splitter has its own."""
    if not isinstance(split, ValidSplit) or split.random_state is not None:
        return split
    split = copy(split)
    split.random_state = seed
    if getattr(split.cv, "random_state", seed) is None:
        split.cv = copy(split.cv)
        split.cv.random_state = seed
    return split


def has_sampler(loader_params: dict[str, Any]) -> bool:
    """Tell whether the user chooses the rows of each epoch."""
    return any(loader_params.get(name) is not None for name in ("sampler", "batch_sampler"))


def training_loader(loader: Any, dataset: Any, batch_size: int, params: dict[str, Any]) -> Any:
    """Build a `loader` whose last batch is at least half as large as the others."""
    params = dict(params)
    if has_sampler(params):
        params.pop("shuffle", None)  # our default, which torch refuses beside a sampler
    if params.get("batch_sampler") is not None:
        return loader(dataset, **params)
    sampler = params.get("sampler")
    n_rows = len(sampler if isinstance(sampler, Sized) else dataset)
    is_exact = "batch_size" in params
    size = params.pop("batch_size", batch_size)
    size = n_rows if size == -1 else size
    if is_exact:
        return loader(dataset, batch_size=size, **params)
    n_batches = math.ceil(n_rows / size)
    size = math.ceil(n_rows / n_batches)
    last = n_rows % size or size
    if size == 1 or last >= max(2, size / 2) or params.get("drop_last") or loader is not DataLoader:
        return loader(dataset, batch_size=size, **params)
    order = params.pop("sampler", None) or range(n_rows)
    if params.pop("shuffle", False):
        order = RandomSampler(dataset, generator=params.get("generator"))
    return loader(dataset, batch_sampler=EvenBatches(order, min(n_batches, n_rows // 2)), **params)


def batch_sizes(loader: Any) -> np.ndarray:
    """Return the sizes of an epoch's batches. torch's own loaders tell without reading a cut."""
    batches = getattr(loader, "batch_sampler", None) or (targets for _, targets in loader)
    # The shuffling draws from a copy of the generator, so asking does not change the fit.
    with torch.random.fork_rng(devices=[]):
        return np.array([len(batch) for batch in batches])


class EvenBatches:
    """Deal a sampler's rows into batches whose sizes differ by one at most."""

    def __init__(self, sampler: Any, n_batches: int) -> None:
        self.sampler = sampler
        self.n_batches = n_batches

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[list[int]]:
        for batch in np.array_split(list(self.sampler), self.n_batches):
            yield batch.tolist()
