"""Find a folder's recordings, and pair the rows of a label table with them."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import pandas as pd

from .._signal import READERS
from ._headers import Columns
from ._names import UnclearOrder, cut_numbers, stem_of, tokens
from ._sheets import is_label_table

HIDDEN = (".", "~$", "__MACOSX")


def find_recordings(root: Path) -> list[str]:
    """Return the paths, from `root`, of the readable files that are not hidden."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder. Give the one that holds the recordings.")
    files = []
    seen = set()
    folders = [""]
    # Links wait until last, so that a folder that is reached twice keeps its real name.
    links: list[str] = []
    while folders or links:
        folder = (folders or links).pop(0)
        if (real := (root / folder).resolve()) in seen:
            continue
        seen.add(real)
        with suppress(PermissionError), os.scandir(root / folder) as items:
            for item in sorted(items, key=lambda item: item.name):
                if item.name.startswith(HIDDEN):
                    continue
                if item.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{item.name}/")
                elif item.is_symlink() and Path(item).is_dir():
                    # A link upwards would bring in unrelated folders.
                    if Path(item).resolve() not in (*real.parents, *root.resolve().parents):
                        links.append(f"{folder}{item.name}/")
                elif _suffix(item.name) in READERS and Path(item).is_file():
                    files.append(folder + item.name)
    return sorted(files, key=lambda file: file.split("/"))


def match_files(
    roles: pd.DataFrame, files: list[str], root: Path, columns: Columns, problems: list[str]
) -> list[str | None]:
    """Return each row's file, or None.

    A row may give the path, or any end of it that fits one file, alone or below its tool's folder.
    Letter case, the kind of slash and the extension need not agree. In a table without ``file``,
    a row gives the number in the file's name.
    """
    absolute = _key(str(root.absolute()))
    by_path = _by_path(files, absolute)
    by_number = {} if "file" in roles else _by_number(files, root, columns)
    names = roles["file" if "file" in roles else "cut"].fillna("")
    tools = roles.get("tool", roles["sheet"]).fillna("")
    # "Tool 4" owns the paths with a 4.
    marks = {tool: _words(re.sub(r"(?i)^(tool|cutter)\b", "", tool)) for tool in set(tools) if tool}
    paths = [words for found in by_number.values() for words in found.values()]
    paths_name_tools = any(mark in words for mark in marks.values() for words in paths)

    matched = []
    for (row, name), tool in zip(names.items(), tools, strict=True):
        mark = marks.get(tool, "")
        if "file" not in roles and name.isdecimal():
            fitting = by_number.get(int(name), {})
            found = [file for file in fitting if not paths_name_tools or mark in fitting[file]]
        else:
            key = _key(name)
            found = by_path[f"{absolute}/{key}"] or by_path[f"{_key(tool)}/{key}"] or by_path[key]
            if len(found) > 1:
                own = [file for file in found if mark in _words(file.rpartition("/")[0])]
                found = [name] if name in found else own or found
        matched.append(found[0] if len(found) == 1 else None)
        if not name:
            problems.append(f"{row} names no file. Add one, or delete the row.")
        elif not found:
            problems.append(f"{row} names {name!r}, which is not in the folder. Correct the name.")
        elif len(found) > 1:
            problems.append(
                f"{row} names {name!r}, which fits each of {found[:5]}. Give the path in a column "
                "'file', or the tool as the paths spell it."
            )
    return matched


def unlisted_files(files: list[str], listed: pd.Series, root: Path, columns: Columns) -> list[str]:
    """Return a message for each recording of the listed kinds that no row names."""
    suffixes = set(map(_suffix, listed))
    return [
        f"{root / file} has no row. Add one, with the wear empty if unknown, or pass "
        'unlisted="ignore".'
        for file in sorted(set(files) - set(listed))
        if _suffix(file) in suffixes and not is_label_table(root / file, columns)
    ]


def _by_path(files: list[str], absolute: str) -> dict[str, list[str]]:
    """Return the files under each key that fits them: the whole path, and each of its ends."""
    by_path = defaultdict(list)
    for file in files:
        key = _key(file)
        stem = stem_of(key)
        # A spreadsheet makes 7 of the name 007.
        for form in {key, stem, re.sub(r"(?<![^/])0+(?=\d+$)", "", stem)}:
            parts = [absolute, *form.split("/")]
            for start in range(len(parts)):
                by_path["/".join(parts[start:])].append(file)
    return by_path


def _by_number(files: list[str], root: Path, columns: Columns) -> dict[int, dict[str, str]]:
    """Return the files of each cut number, each with the other words of its path."""
    series = defaultdict(list)
    for file in files:
        if not is_label_table(root / file, columns):
            series[file.rpartition("/")[0], re.sub(r"\d+", "0", file)].append(file)
    by_number: dict[int, dict[str, str]] = defaultdict(dict)
    for alike in series.values():
        stems = list(map(stem_of, alike))
        numbers = []
        with suppress(UnclearOrder):
            numbers = cut_numbers(stems)
        for i, file in enumerate(alike):
            # In T1_05 beside T2_05, no number is unique: each name then speaks for itself.
            for number in numbers[i : i + 1] or cut_numbers([stems[i]]):
                before, _, after = _words(stems[i]).rpartition(_words(str(number)))
                by_number[number][file] = f"{before} {after}"
    return by_number


def _words(name: str) -> str:
    """Return a form in which `in` finds whole words and numbers only."""
    return f" {' '.join(tokens(name))} "


def _suffix(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()


def _key(path: str) -> str:
    return normalize("NFC", str(PurePosixPath(path.replace("\\", "/")))).casefold()
