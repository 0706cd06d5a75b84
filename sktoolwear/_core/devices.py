"""What the steps that run on torch share."""

import numpy as np
import torch


def resolve_device(device: str | int | torch.device, *, fitted: bool = False) -> torch.device:
    """Return the device that a ``device`` parameter names on this machine.

    A step that was `fitted` on a device that this machine lacks runs as with ``"auto"``.
    """
    if device != "auto" and is_available(device):
        return torch.device(device)
    if device == "auto" or fitted:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    raise ValueError(f'device={device!r}, but torch finds no such device. Use device="auto".')


def is_available(device: str | int | torch.device) -> bool:
    """Tell whether this machine has the device."""
    try:
        named = torch.device("cpu" if device == "auto" else device)
        backend = torch.get_device_module(named)
        return backend.is_available() and (named.index or 0) < backend.device_count()
    except RuntimeError:  # an unknown kind, or a number without any accelerator
        return False


def to_tensor(array: np.ndarray, device: torch.device | None = None) -> torch.Tensor:
    """Share the array's memory where torch can: it takes no read-only or reversed arrays."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)
