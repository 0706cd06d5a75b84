"""What every reader is given, and what it returns: named columns that load on demand."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

EVERYTHING = slice(None)
HEAD = slice(4096)
# Rates that differ by less than this share are one.
SAME_RATE = 1e-3
FLOAT32_ERROR = 1e-7


class FileProblem(ValueError):
    """Something is wrong with a file. The message follows the file's name."""


@dataclass(frozen=True)
class Options:
    """What the user asked of `read_signal`."""

    channels: Any
    fs: float | None
    variable: Any
    time_column: str | int | None
    time_unit: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    skip_rows: int

    @property
    def channel_names(self) -> list[str]:
        """The channels that are asked for by name."""
        return [one for one in self.channels or [] if isinstance(one, str)]


@dataclass(frozen=True)
class Rate:
    """A sampling rate, and how far off it may be as a share of itself."""

    hertz: float
    uncertainty: float = 0.0
    assumed: bool = False  # the file gives no unit, and seconds are likely

    @classmethod
    def from_step(cls, seconds: float, error: float = 0.0, assumed: bool = False) -> "Rate":
        """Return the roundest rate that a rounded time step allows, within 0.2%."""
        exact = 1 / seconds
        uncertainty = max(error / seconds, FLOAT32_ERROR)
        rounded = (float(f"{exact:.{digits}g}") for digits in count(1))
        hertz = next(r for r in rounded if abs(r / exact - 1) <= min(uncertainty, 2 * SAME_RATE))
        return cls(hertz, uncertainty, assumed)

    def agrees_with(self, other: "Rate") -> bool:
        """Tell whether two rates can be the same one."""
        tolerance = max(2 * (self.uncertainty + other.uncertainty), SAME_RATE)
        return abs(self.hertz / other.hertz - 1) <= tolerance


@dataclass(eq=False)
class Column:
    """One column of a file: a channel, or its time."""

    name: str  # empty if the file gives none
    load: Callable[[slice], np.ndarray]
    unit: str = ""
    rate: Rate | None = None
    start: float | None = None  # in seconds, from any moment that the file's columns share
    is_time: bool = False  # known from the format
    # Where NaN stands for a faulty cell, this tells what the file has at that sample.
    describe: Callable[[int], str] | None = None

    @cached_property
    def head(self) -> np.ndarray:
        """The first samples, which are enough to rule most columns out as time columns."""
        return self.load(HEAD)

    def checked(self, values: np.ndarray) -> np.ndarray:
        """Return the column's loaded values, unless a cell is faulty."""
        if self.describe and not (finite := np.isfinite(values)).all():
            raise FileProblem(self.describe(int(finite.argmin())))
        return values


def require(module: str) -> Any:
    """Import the reader of a rarer format."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"Reading this format needs the package {module}. Run: pip install {module} (the "
            "extra [io] of sktoolwear installs all readers)."
        ) from error


def matching(names: list[str], variable: Any) -> list[str]:
    """Return the name that `variable` is, or else those that it matches as a pattern."""
    wanted = "*" if variable is None else str(variable)
    return [wanted] if wanted in names else [n for n in names if fnmatchcase(n, wanted)]


def choose(candidates: Iterable[str], variable: Any, kind: str) -> str:
    """Return the only candidate, or the one that `variable` names."""
    names = list(candidates)
    if len(found := matching(names, variable)) == 1:
        return found[0]
    if not names:
        raise FileProblem(f"holds no {kind} with numeric samples.")
    problem = f"holds several {kind}s" if found else f"has no {kind} {variable!r}"
    raise FileProblem(f"{problem}. Pick one of {names} with variable=.")
