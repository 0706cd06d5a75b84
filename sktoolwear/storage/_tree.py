"""A stored model as plain data, and that data as JSON and NumPy files in a zip archive.

A tree holds None, numbers, text, arrays, lists, tuples and dicts, and the two nodes below. One
`Stored` may stand in several places, as a layer does that a torch module holds under two names.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from zipfile import ZipFile

import numpy as np

MODEL = "model.json"


@dataclass(frozen=True)
class Named:
    """A class or a function itself."""

    name: str


@dataclass(frozen=True, eq=False)
class Stored:
    """An object: the dotted name of its class or the kind of its part, and its attributes.

    With `args` or `kwargs` it is made by a call. `items` fill a subclass of list or dict.
    """

    name: str
    state: Any = None
    args: tuple | None = None
    kwargs: dict | None = None
    items: list | dict | None = None


def walk(tree: Any) -> list[Stored | Named]:
    """Return every `Stored` and `Named` of a tree, children first."""
    found = []

    def note(node: Stored | Named) -> Stored | Named:
        found.append(node)
        return node

    rewrite(tree, note)
    return found


def names_in(tree: Any) -> set[str]:
    """Return the classes and functions that a tree needs. A part's kind is never looked up."""
    return {node.name for node in walk(tree) if isinstance(node, Named) or "." in node.name}


def rewrite(tree: Any, change: Callable[[Any], Any]) -> Any:
    """Return a new tree, in which `change` has seen each `Stored` and `Named`, children first."""
    change_once = cache(lambda node: change(Stored(**visit(vars(node)))))

    def visit(node: Any) -> Any:
        match node:
            case dict():
                return {visit(key): visit(value) for key, value in node.items()}
            case list() | tuple():
                return type(node)(map(visit, node))
            case Stored():
                return change_once(node)
            case Named():
                return change(node)
        return node

    return visit(tree)


def with_state(node: Stored, **changes: Any) -> Stored:
    """Return the node with more, or other, attributes."""
    return replace(node, state=node.state | changes)


def with_defaults(node: Stored, **defaults: Any) -> Stored:
    """Return the node with those of these attributes that it lacks."""
    return replace(node, state=defaults | node.state)


def write_tree(archive: ZipFile, tree: Any) -> None:
    """Write the tree as JSON, and each distinct array as a file of its own."""
    files: dict[int, str] = {}
    numbers: dict[Stored, int] = {}  # in the order in which `read_tree` completes them

    def encode(node: Any) -> Any:
        match node:
            case np.ndarray() | np.generic():
                if id(node) not in files:
                    files[id(node)] = f"{len(files)}.npy"
                    with archive.open(files[id(node)], "w", force_zip64=True) as file:
                        np.save(file, node, allow_pickle=False)
                return {"array" if isinstance(node, np.ndarray) else "scalar": files[id(node)]}
            case Named(name):
                return {"named": name}
            case Stored() if node in numbers:
                return {"same": numbers[node]}
            case Stored():
                fields = {key: encode(one) for key, one in vars(node).items() if one is not None}
                numbers[node] = len(numbers)
                return fields
            case dict() if all(type(key) is str for key in node):
                return {"dict": {key: encode(value) for key, value in node.items()}}
            case dict():
                return {"pairs": [[encode(key), encode(value)] for key, value in node.items()]}
            case tuple():
                return {"tuple": list(map(encode, node))}
            case list():
                return list(map(encode, node))
        return node

    archive.writestr(MODEL, json.dumps(encode(tree)))


def read_tree(archive: ZipFile) -> Any:
    """Invert `write_tree`."""
    array = cache(lambda name: read_array(archive, name))
    objects: list[Stored] = []

    def decode(node: Any) -> Any:
        match node:
            case list():
                return list(map(decode, node))
            case {"array": name}:
                return array(name)
            case {"scalar": name}:
                return array(name)[()]
            case {"named": str(name)}:
                return Named(name)
            case {"dict": entries}:
                return {key: decode(value) for key, value in entries.items()}
            case {"pairs": pairs}:
                return dict(decode(pairs))
            case {"tuple": items}:
                return tuple(decode(items))
            case {"same": number}:
                return objects[number]
            case dict():
                objects.append(Stored(**{key: decode(value) for key, value in node.items()}))
                return objects[-1]
        return node

    return decode(json.loads(archive.read(MODEL)))


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    """Read one array, unless it is a pickle."""
    with archive.open(name) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        file.read()  # a damaged header may stop short of the end, where the checksum is compared
    return array
