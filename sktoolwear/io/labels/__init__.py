"""Label tables: which file is which cut of which tool, and how worn that was."""

from ._listing import list_cuts

__all__ = ["list_cuts"]
