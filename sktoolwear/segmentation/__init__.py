"""Find the cuts in a recording: in one piece, in a long file, or as the samples arrive."""

from ._split import split_cuts

__all__ = ["split_cuts"]
