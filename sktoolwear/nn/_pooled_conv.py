"""Convolution, batch norm, ReLU and pooling over time, without keeping the activations."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .._core.compat import has_hooks
from ._layers import BatchNorm

# Activations computed at once: what a processor's cache holds, or enough to keep a GPU busy.
CHUNK_VALUES_CPU = 2**21
CHUNK_VALUES_GPU = 2**26


class PooledConv(nn.Module):
    """Give the maximum and the mean over time of ``relu(norm(conv(x)))``.

    Each activation is linear in a short patch of the input. So batch norm's statistics follow from
    the patches' covariance, and both results are a product of the filter with one vector: the
    winning patch, or the mean of the patches that pass the ReLU. Those vectors are found without
    autograd, which then sees only the small products. Values and gradients equal the plain layers'.
    """

    def __init__(self, n_channels: int, width: int, kernel_size: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(n_channels, width, kernel_size, padding=kernel_size // 2)
        self.norm = BatchNorm(width)

    def forward(self, x: Tensor, kinds: set[str]) -> dict[str, Tensor]:
        """Map ``(batch, channels, times)`` to ``(batch, width)`` for ``"max"`` or ``"mean"``."""
        is_hooked = has_hooks(self.conv) or has_hooks(self.norm)
        if is_hooked or x.requires_grad or torch.compiler.is_exporting():
            # A hook or a saliency map needs every position, and chunks would fix the batch size.
            activations = torch.relu(self.norm(self.conv(x)))
            return {"max": activations.amax(-1), "mean": activations.mean(-1)}
        filters = self._folded_filters(x)
        if filters.requires_grad:
            chunks = [_pool_with_gradient(patches, filters, kinds) for patches in self._patches(x)]
        else:
            chunks = [_pool(chunk, filters, kinds) for chunk in self._chunks(x)]
        return {kind: torch.cat([chunk[kind] for chunk in chunks]) for kind in kinds}

    def _chunks(self, x: Tensor) -> tuple[Tensor, ...]:
        n_rows = max(self.conv.out_channels, self.conv.weight[0].numel())
        budget = CHUNK_VALUES_CPU if x.is_cpu else CHUNK_VALUES_GPU
        return x.split(max(1, budget // (x.shape[-1] * n_rows)))

    def _patches(self, x: Tensor) -> Iterator[Tensor]:
        """Yield chunks ``(n, channels * kernel_size + 1, times)``, with ones for the bias."""
        _, n_channels, n_times = x.shape
        size = self.conv.kernel_size[0]
        for chunk in self._chunks(x):
            shifted = F.pad(chunk, (size // 2, size // 2)).unfold(2, n_times, 1)
            patches = chunk.new_empty(len(chunk), n_channels * size + 1, n_times)
            patches[:, :-1].unflatten(1, (n_channels, size)).copy_(shifted)
            patches[:, -1] = 1
            yield patches

    def _folded_filters(self, x: Tensor) -> Tensor:
        """Return convolution and batch norm as one ``(width, n_taps + 1)`` matrix."""
        weight = self.conv.weight.flatten(1)
        bias = self.conv.bias
        norm = self.norm
        assert bias is not None
        assert norm.running_mean is not None
        assert norm.running_var is not None
        assert norm.num_batches_tracked is not None
        mean = norm.running_mean
        variance = norm.running_var
        count = len(x) * x.shape[-1]
        if norm.training and count > 1:
            patch_mean, covariance = self._patch_moments(x)
            mean = weight @ patch_mean + bias
            variance = ((weight @ covariance) * weight).sum(1).clamp(min=0)
            norm.num_batches_tracked += 1
            # As in torch, no momentum means the plain average of all batches.
            share = 1 / norm.num_batches_tracked if norm.momentum is None else norm.momentum
            with torch.no_grad():
                norm.running_mean.lerp_(mean, share)
                norm.running_var.lerp_(variance * count / (count - 1), share)
        gain = norm.weight * torch.rsqrt(variance + norm.eps)
        return torch.column_stack([weight * gain[:, None], (bias - mean) * gain + norm.bias])

    def _patch_moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # Centring first keeps float32 exact under a force's large offset.
        centre = x[..., 0].mean(0).repeat_interleave(self.conv.kernel_size[0])
        products = []
        for patches in self._patches(x):
            patches[:, :-1] -= centre[:, None]
            products.append(torch.bmm(patches, patches.mT).sum(0))
        moments = torch.stack(products).sum(0) / (len(x) * x.shape[-1])
        shift = moments[-1, :-1]
        return centre + shift, moments[:-1, :-1] - torch.outer(shift, shift)


def _pool(x: Tensor, filters: Tensor, kinds: set[str]) -> dict[str, Tensor]:
    # As an image with its channels innermost, the convolution is about twice as fast.
    image, weight = (
        one.unsqueeze(2).to(memory_format=torch.channels_last)
        for one in (x, filters[:, :-1].unflatten(1, (x.shape[1], -1)))
    )
    bias = filters[:, -1].contiguous()
    padding = (0, weight.shape[-1] // 2)
    responses = F.conv2d(image, weight, bias, padding=padding)[:, :, 0]
    pooled = {}
    if "max" in kinds:
        pooled["max"] = responses.amax(-1).relu_()
    if "mean" in kinds:
        pooled["mean"] = responses.relu_().mean(-1)
    return pooled


def _pool_with_gradient(patches: Tensor, filters: Tensor, kinds: set[str]) -> dict[str, Tensor]:
    n, n_taps, n_times = patches.shape
    pooled = {}
    # With filters innermost, pooling finds the positions several times faster than argmax.
    responses = torch.bmm(patches.mT, filters.detach().T.expand(n, -1, -1))
    if "max" in kinds:
        image = responses.unsqueeze(1).permute(0, 3, 1, 2)
        _, positions = F.max_pool2d(image, (1, n_times), return_indices=True)
        winners = patches.gather(2, positions.reshape(n, 1, -1).expand(-1, n_taps, -1))
        pooled["max"] = (winners * filters.T).sum(1).relu()
    if "mean" in kinds:
        pooled["mean"] = (torch.bmm(patches, responses.gt_(0)) * filters.T).sum(1) / n_times
    return pooled
