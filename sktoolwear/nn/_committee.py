"""Several small ResNets that answer together."""

from typing import Any

import torch
from torch import Tensor, nn

from ._layers import FeatureNetwork
from ._resnet import MultiScaleResNet


class ResNetCommittee(FeatureNetwork):
    """The mean of several multi-scale ResNets, each over several parts of an image.

    The input has shape ``(batch, n_channels, height, width)``, with the parts side by side, as
    :class:`~sktoolwear.ModulationScalogram` gives them. In training, each row of a batch goes to
    one member only, so the members learn apart and make different mistakes. It sees one part, drawn
    at random and shifted a little. One more plane tells it the position of each row.

    Parameters
    ----------
    n_channels, n_outputs, width, blocks_per_stage, multiscale
        As in :class:`MultiScaleResNet`.
    n_members : int, default=3
        The ResNets.
    n_parts : int, default=4
        The parts of an image.
    max_shift : pair of int, default=(2, 1)
        The most rows and columns by which a part is shifted in training.
    """

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        width: int = 16,
        blocks_per_stage: int = 1,
        multiscale: bool = True,
        n_members: int = 3,
        n_parts: int = 4,
        max_shift: tuple[int, int] = (2, 1),
    ) -> None:
        super().__init__()
        self.n_parts = n_parts
        self.max_shift = max_shift
        members = [
            MultiScaleResNet(n_channels + 1, n_outputs, width, blocks_per_stage, multiscale)
            for _ in range(n_members)
        ]
        self.members: Any = nn.ModuleList(members)
        self.head = nn.Linear(sum(member.head.in_features for member in members), n_outputs)
        for member in members:
            del member.head  # theirs lie side by side in the one above

    def features(self, x: Tensor) -> Tensor:
        """Return the members' features side by side, so that `head` gives their mean answer."""
        size = max(1, x.shape[3] // self.n_parts)
        position = torch.linspace(-2, 2, x.shape[2], device=x.device)[:, None].expand_as(x[:, :1])
        parts = torch.cat([x, position], dim=1).unfold(3, size, size).movedim(3, 1)
        if self.training:
            shares = self._drawn(parts).tensor_split(len(self.members))
            pairs = zip(self.members, shares, strict=True)
            return torch.block_diag(*(member.features(share) for member, share in pairs))
        each = torch.cat([member.features(parts.flatten(0, 1)) for member in self.members], dim=1)
        return each.unflatten(0, parts.shape[:2]).mean(dim=1) / len(self.members)

    def _drawn(self, parts: Tensor) -> Tensor:
        """Return one shifted part of each image. Its edges are repeated."""
        n_images, n_parts = parts.shape[:2]
        x = parts[torch.arange(n_images), torch.randint(n_parts, (n_images,))]
        for dim, most in zip((2, 3), self.max_shift, strict=True):
            shifts = torch.randint(-most, most + 1, (n_images, 1, 1, 1))
            index = (torch.arange(x.shape[dim]) + shifts).clamp(0, x.shape[dim] - 1)
            x = x.take_along_dim(index.movedim(3, dim).to(x.device), dim)
        return x
