"""Read format 1, which is the archive of the library skops, as a tree."""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy.sparse import load_npz

from ._describe import describe
from ._tree import Named, Stored, read_array

# JSON turned every key into text; those of other types are JSON.
KEY_TYPES: dict[str, Any] = {"str": str, "str_": str}


def read_format_1(archive: ZipFile) -> Any:
    """Return the file's tree, under the names and with the attributes that it has there."""

    def read(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(read, node))
        items: Any
        name = f"{node['__module__']}.{node['__class__']}"
        content = node.get("content")
        match node["__loader__"].removesuffix("Node"):
            case "Json":
                return json.loads(content)
            case "Type" | "Function":
                return Named(name)
            case "Dict":
                kinds = (kind["__class__"] for kind in node["key_types"]["content"])
                items = {
                    KEY_TYPES.get(kind, json.loads)(key): read(value)
                    for kind, (key, value) in zip(kinds, content.pairs, strict=False)
                }
                return items if name == "builtins.dict" else Stored(name, args=(), items=items)
            case "DefaultDict":
                factory = read(content["default_factory"])
                return Stored(name, args=(factory,), items=read(content["main"]))
            case "List" | "Set":
                items = read(content)
                return items if name == "builtins.list" else Stored(name, args=(items,))
            case "Tuple":
                items = tuple(read(content))
                return items if name == "builtins.tuple" else Stored(name, args=items)
            case "Slice":
                return Stored(name, args=(content["start"], content["stop"], content["step"]))
            case "Bytes" | "Bytearray":
                return Stored(name, args=(np.frombuffer(archive.read(node["file"]), np.uint8),))
            case "NdArray" if node["type"] == "json":
                items = read(content)
                shape = read(node["shape"])
                for _ in shape[1:]:
                    items = [item for row in items for item in row]
                return Stored("objects", args=(items, shape))
            case "NdArray":
                array = read_array(archive, node["file"])
                return array if name == "numpy.ndarray" else array[()]
            case "MaskedArray":
                parts = read(content["data"]), read(content["mask"])
                return Stored("numpy.ma.MaskedArray", args=parts)
            case "DType":
                return describe(read(content).dtype)
            case "SparseMatrix":
                return describe(load_npz(io.BytesIO(archive.read(node["file"]))))
            case "RandomState":
                return Stored("numpy.random.RandomState", read(content), ())
            case "RandomGenerator":
                state = read(content["bit_generator"])
                source = Stored(f"numpy.random.{state['bit_generator']}", state, ())
                return Stored("numpy.random.Generator", args=(source,))
            case "Partial":
                function, args, kwargs = (read(content[key]) for key in ("func", "args", "kwds"))
                return Stored("functools.partial", args=(function, *args), kwargs=kwargs)
            case "Method":
                owner = read(content["obj"])
                method = Named(f"{owner.name}.{content['func']}")
                return Stored("types.MethodType", args=(method, owner))
            case "OperatorFunc":
                return Stored(name, args=read(node["attrs"]))
            case "ConstructorFromReduce":
                return Stored(name, args=read(content))
            case "Tree" | "Loss":
                return Stored(name, read(content) or None, read(node["__reduce__"]["args"]))
            case "Object":
                return Stored(name, content and read(content))
        raise ValueError(f"it holds an unknown kind of node, {node['__loader__']}")

    return read(json.loads(archive.read("schema.json"), object_pairs_hook=_Object))


class _Object(dict):
    """A JSON object that also keeps a key written twice, as the tools 4 and "4" were."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs
