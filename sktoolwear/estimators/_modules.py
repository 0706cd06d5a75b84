"""What a network's module may be: what it asks for, what it offers and what it returns."""

import inspect
from collections.abc import Callable
from typing import Any

import torch


def named_arguments(factory: Any) -> dict[str, Any]:
    """Return the arguments that a class or function names, each with its default.

    A class that takes ``**kwargs`` hands them on, so those of its base count too.
    """
    defaults: dict[str, Any] = {}
    for function in _constructors(factory):
        parameters = inspect.signature(function).parameters.values()
        defaults = {one.name: one.default for one in parameters} | defaults
        if not any(one.kind is one.VAR_KEYWORD for one in parameters):
            break
    return defaults


def own_defaults(module: Any) -> dict[str, Any]:
    """Return the defaults of a class in `sktoolwear.nn`, which a later release may change."""
    if not (isinstance(module, type) and module.__module__.startswith("sktoolwear.")):
        return {}
    defaults = named_arguments(module).items()
    return {name: value for name, value in defaults if value is not inspect.Parameter.empty}


def has_features(network: Any) -> bool:
    """Tell whether a network's module has ``features`` or, if it is not built yet, may have."""
    module = network.module_ if network.initialized_ else network.module
    if callable(getattr(module, "features", None)):
        return True
    if isinstance(module, type):
        # A Pipeline asks before the fit, when a layer is still only a name in ``__init__``.
        return any("features" in init.__code__.co_names for init in _constructors(module))
    return not isinstance(module, torch.nn.Module)


def output_layer(module: torch.nn.Module) -> torch.nn.Linear:
    """Return a module's ``head`` or, if that has several layers, the last linear one."""
    head = getattr(module, "head", None)
    layers = head.modules() if isinstance(head, torch.nn.Module) else []
    if linear := [layer for layer in layers if isinstance(layer, torch.nn.Linear)]:
        return linear[-1]
    raise ValueError(
        f"y has new classes, but {type(module).__name__} has no linear layer named head to replace "
        "for them. Give its last layer that name, or use only the classes that it knows."
    )


def clear_head(module: torch.nn.Module, shape: tuple[int, int]) -> None:
    """Give the output layer weights of zero, of `shape` ``(n_outputs, n_features)``."""
    layer = output_layer(module)
    device = layer.weight.device
    layer.out_features = shape[0]
    layer.weight = torch.nn.Parameter(torch.zeros(shape, device=device))
    layer.bias = torch.nn.Parameter(torch.zeros(shape[0], device=device))


def as_outputs(output: Any, shape: tuple[int, int], meaning: str) -> torch.Tensor:
    """Return a module's output in `shape`. It may have lost or gained axes of length one."""
    if not isinstance(output, torch.Tensor):
        found = f"a {type(output).__name__}"
    elif output.shape == shape:
        return output
    elif list(output.squeeze().shape) == [length for length in shape if length > 1]:
        return output.reshape(shape)
    else:
        found = f"shape {tuple(output.shape)}"
    raise ValueError(
        f"The module returns {found} for {shape[0]} cuts, but must return one tensor of shape "
        f"{shape}: {meaning}. A module class that names n_outputs is given that number."
    )


def _constructors(factory: Any) -> list[Callable[..., Any]]:
    if not isinstance(factory, type):
        return [factory]
    inits = (vars(base).get("__init__") for base in factory.__mro__)
    return [init for init in inits if inspect.isfunction(init)]
