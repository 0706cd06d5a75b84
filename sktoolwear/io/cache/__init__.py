"""The cache, through which the loaders parse each file once."""

from ._files import cache_folder, read_cached

__all__ = ["cache_folder", "read_cached"]
