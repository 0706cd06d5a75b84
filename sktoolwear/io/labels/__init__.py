"""Label tables: which file is which cut of which tool, and how worn that was."""

from ._lives import check_lives, trace_lives
from ._matching import find_recordings, match_files, unlisted_files
from ._names import numbers_in
from ._roles import check_columns
from ._table import Labels, is_label_table, numbers_or_text, read_labels

__all__ = [
    "Labels",
    "check_columns",
    "check_lives",
    "find_recordings",
    "is_label_table",
    "match_files",
    "numbers_in",
    "numbers_or_text",
    "read_labels",
    "trace_lives",
    "unlisted_files",
]
