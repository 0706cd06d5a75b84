"""What all figures share."""

from numbers import Real
from typing import Any
from zlib import crc32

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes

from .._core.checks import as_labels, stated_order

N_COLOURS = 10


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def stage_colours(*columns: Any) -> dict[Any, str]:
    """Return the stages that occur, in order, each with a colour that it has in every figure.

    The colour follows from a stage's number, its place in an ordered categorical, or its name. A
    stage moves on to the next colour only if another in the same figure has its own.
    """
    found = {stage for column in columns for stage in as_labels(column).tolist() if pd.notna(stage)}
    order = stated_order(*columns) or []
    colours: dict[Any, int] = {}
    for stage in [stage for stage in order if stage in found] + sorted(found.difference(order)):
        if stage in order:
            own = order.index(stage)
        elif isinstance(stage, Real):
            own = int(float(stage))
        else:
            own = crc32(str(stage).encode())
        choices = [(own + step) % N_COLOURS for step in range(N_COLOURS)]
        colours[stage] = min(choices, key=list(colours.values()).count)
    return {stage: f"C{number}" for stage, number in colours.items()}


def literal(text: Any) -> str:
    """Keep Matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
