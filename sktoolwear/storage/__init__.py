"""Model files.

A model is described as a tree of plain data, which a file holds. Loading reads that tree, migrates
it to today's format, checks its names, and only then builds any object::

    model ─ describe ─▶ tree ─ write ─▶ file ─ read ─ migrate ─▶ tree ─ check ─ build ─▶ model
"""

from ._files import load_model, read_model_info, save_model

__all__ = ["load_model", "read_model_info", "save_model"]
