"""A frozen 3 × 3 convolution by Winograd's F(4 × 4, 3 × 3), with a quarter of the products."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# A tile's polynomial is evaluated at these points and at infinity. Small ones keep float32 exact.
POINTS = (0.0, 0.625, -0.625, 1.5, -1.5)
TILE = 4


class WinogradConv(nn.Module):
    """Stand in for a trained ``Conv2d(..., 3, padding=1)`` whose weights no longer change."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        to_points = torch.linalg.inv(_evaluation(TILE + 2)).T
        filters, from_points = _evaluation(3), _evaluation(TILE).T
        self.to_points, spread, self.from_points = (
            torch.kron(m.contiguous(), m.contiguous()).to(conv.weight)
            for m in (to_points, filters, from_points)
        )
        taps = conv.weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        self.filters = (spread @ taps).view(-1, conv.in_channels, conv.out_channels)

    def forward(self, x: Tensor) -> Tensor:
        n, n_in, height, width = x.shape
        rows, columns = -(-height // TILE), -(-width // TILE)
        # An exported graph leaves the choice of algorithm to its runtime.
        if min(height, width) < TILE or torch.compiler.is_exporting():
            return self.conv(x)
        padded = F.pad(x, (1, TILE * columns - width + 1, 1, TILE * rows - height + 1))
        tiles = padded.unfold(2, TILE + 2, TILE).unfold(3, TILE + 2, TILE).permute(4, 5, 0, 2, 3, 1)
        n_points = len(self.filters)
        points = (self.to_points @ tiles.reshape(n_points, -1)).view(n_points, -1, n_in)
        outputs = self.from_points @ torch.bmm(points, self.filters).view(n_points, -1)
        image = x.new_empty(n, rows, TILE, columns, TILE, self.conv.out_channels)
        tiled = outputs.view(TILE, TILE, n, rows, columns, -1).permute(2, 3, 0, 4, 1, 5)
        torch.add(tiled, 0 if self.conv.bias is None else self.conv.bias, out=image)
        return image.view(n, TILE * rows, TILE * columns, -1)[:, :height, :width].permute(
            0, 3, 1, 2
        )


def _evaluation(n_coefficients: int) -> Tensor:
    """Return the matrix that evaluates a polynomial at `POINTS` and at infinity."""
    finite = torch.linalg.vander(torch.tensor(POINTS, dtype=torch.float64), N=n_coefficients)
    return torch.vstack([finite, torch.eye(n_coefficients)[-1]])
