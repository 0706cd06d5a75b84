"""Pair the rows of a label table with the files in a folder."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import pandas as pd

from .._signal import READERS
from ._names import UnclearOrder, cut_numbers, tokens
from ._roles import Columns
from ._table import is_label_table

HIDDEN = (".", "~$", "__MACOSX")


def find_recordings(root: Path) -> list[str]:
    """Return the paths, from `root`, of the readable files that are not hidden."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder. Give the one that holds the recordings.")
    files, seen = [], set()
    # Links wait until last, so that a folder that is reached twice keeps its real name.
    folders, links = [""], list[str]()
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
    table: pd.DataFrame, files: list[str], root: Path, columns: Columns, problems: list[str]
) -> list[str | None]:
    """Return each row's file, or None.

    A row may give the path, or any end of it that fits one file, alone or below its tool's folder.
    Letter case, the kind of slash and the extension need not agree. In a table without ``file``,
    a row gives the number in the file's name.
    """
    whole, endings, absolute = defaultdict(list), defaultdict(list), _key(str(root.absolute()))
    for file in files:
        key = _key(file)
        whole[f"{absolute}/{key}"].append(file)
        stem = key.rpartition(".")[0]
        # A spreadsheet makes 7 of the name 007.
        for form in {key, stem, re.sub(r"(?<![^/])0+(?=\d+$)", "", stem)}:
            whole[form].append(file)
            parts = form.split("/")
            for start in range(len(parts)):
                endings["/".join(parts[start:])].append(file)
    tools = table.get("tool", table["sheet"]).fillna("")
    numbered = {} if "file" in table else _by_number(files, root, columns)
    owners = {tool: _words(re.sub(r"(?i)^(tool|cutter)\b", "", tool)) for tool in set(tools) - {""}}
    paths = [words for found in numbered.values() for words in found.values()]
    paths_name_tools = any(owner in words for owner in owners.values() for words in paths)

    matched = []
    names = table["file" if "file" in table else "cut"].fillna("")
    for (row, name), tool in zip(names.items(), tools, strict=True):
        if "file" not in table and name.isdecimal():
            fitting = numbered.get(int(name), {}).items()
            found = [
                f for f, words in fitting if not paths_name_tools or owners.get(tool, "") in words
            ]
        else:
            key = _key(name)
            found = whole.get(key) or endings.get(f"{_key(tool)}/{key}") or endings[key]
            if len(found) > 1:
                own = [f for f in found if tool and owners[tool] in _words(f.rpartition("/")[0])]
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


def unlisted_files(files: list[str], listed: list[str], root: Path, columns: Columns) -> list[str]:
    """Return the files of the listed kinds that no row names."""
    suffixes, taken = set(map(_suffix, listed)), set(listed)
    others = [file for file in files if file not in taken and _suffix(file) in suffixes]
    return [file for file in others if not is_label_table(root / file, columns)]


def _by_number(files: list[str], root: Path, columns: Columns) -> dict[int, dict[str, str]]:
    """Return the files of each cut number, each with the other words of its path."""
    series = defaultdict(list)
    for file in files:
        if not is_label_table(root / file, columns):
            series[file.rpartition("/")[0], re.sub(r"\d+", "0", file)].append(file)
    numbered: dict[int, dict[str, str]] = defaultdict(dict)
    for alike in series.values():
        stems = [file.rpartition(".")[0] for file in alike]
        numbers = None
        with suppress(UnclearOrder):
            numbers = cut_numbers(stems)
        for i, (file, stem) in enumerate(zip(alike, stems, strict=True)):
            # In T1_05 beside T2_05, no number is unique: each name then speaks for itself.
            for number in numbers[i : i + 1] if numbers else cut_numbers([stem]) or []:
                before, _, after = _words(stem).rpartition(_words(str(number)))
                numbered[number][file] = f"{before} {after}"
    return numbered


def _words(name: str) -> str:
    """Return a form in which `in` finds whole words and numbers only."""
    return f" {' '.join(tokens(name))} "


def _suffix(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()


def _key(path: str) -> str:
    return normalize("NFC", str(PurePosixPath(path.replace("\\", "/")))).casefold()
