"""The JSON and the buffers of a .gltf or .glb file."""

import base64
import json
import struct
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_CORNERS, MAX_MESH_FILE_BYTES, BadContent, check_count

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_GEOMETRY_EXTENSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


class Document:
    def __init__(self, path: Path) -> None:
        self._folder, data = path.parent, path.read_bytes()
        self._binary = b""
        if data.startswith(b"glTF"):
            size, json_size = struct.unpack_from("<II", data, 8)
            if size != len(data):
                raise BadContent(f"declares {size:,} bytes but has {len(data):,}: it is cut short or damaged")
            data, self._binary = data[20 : 20 + json_size], data[28 + json_size :]
        self.tree: dict[str, Any] = json.loads(data)
        if not str(self.tree["asset"]["version"]).startswith("2"):
            raise BadContent("is not glTF 2")
        for name in _GEOMETRY_EXTENSIONS:
            if name in self.tree.get("extensionsRequired", ()):
                raise BadContent(f"is compressed with {name}; export it without compression")
        self._buffer = cache(self._load_buffer)
        self._loaded_bytes = 0

    def item(self, kind: str, index: int) -> Any:
        if index < 0:
            raise IndexError(f"{kind} {index}")
        return self.tree[kind][index]

    def array(self, index: int) -> Array:
        """An accessor's values: (count, width)."""
        accessor = self.item("accessors", index)
        check_count(accessor["count"], MAX_CORNERS, "values in one accessor")
        if "bufferView" not in accessor:
            raise BadContent("declares geometry that no buffer holds")
        code, width = accessor["componentType"], WIDTHS[accessor["type"]]
        values = self._view(accessor, accessor["count"], width, code)
        if sparse := accessor.get("sparse"):
            places = self._view(sparse["indices"], sparse["count"], 1, sparse["indices"]["componentType"])
            values = values.copy()
            values[places[:, 0]] = self._view(sparse["values"], sparse["count"], width, code)
        return (values / np.iinfo(values.dtype).max).clip(-1) if accessor.get("normalized") else values

    def _view(self, place: dict[str, Any], count: int, width: int, code: int) -> Array:
        view, dtype = self.item("bufferViews", place["bufferView"]), np.dtype(COMPONENTS[code])
        start, offset = view.get("byteOffset", 0), place.get("byteOffset", 0)
        data = memoryview(self._buffer(view["buffer"]))[start : start + view["byteLength"]]
        row = width * dtype.itemsize
        stride = view.get("byteStride") or row
        if min(start, offset, count, stride - row) < 0 or offset + stride * (count - 1) + row > len(data):
            raise BadContent(f"declares {count:,} values that its buffer does not hold")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def _load_buffer(self, index: int) -> bytes:
        buffer = self.item("buffers", index)
        if "uri" not in buffer:
            data = self._binary
        elif buffer["uri"].startswith("data:"):
            data = base64.b64decode(buffer["uri"].partition(",")[2], validate=True)
        else:
            file = self._neighbour(unquote(buffer["uri"]))
            self._loaded_bytes += file.stat().st_size
            check_count(self._loaded_bytes, MAX_MESH_FILE_BYTES, "bytes of buffers")
            data = file.read_bytes()
        if len(data) < buffer["byteLength"]:
            raise BadContent(f"its buffer has {len(data):,} of {buffer['byteLength']:,} bytes: it is cut short")
        return data

    def _neighbour(self, name: str) -> Path:
        file = self._folder / name
        # The name is judged first, since on Windows merely resolving a network path makes a connection.
        if ":" in name or PureWindowsPath(name).anchor or not file.resolve().is_relative_to(self._folder.resolve()):
            raise BadContent(f"its buffer {name[:100]!r} lies outside its folder, where nothing is read")
        if not file.is_file():
            raise BadContent(f"its buffer {name[:100]!r} is missing")
        return file


def write_document(path: Path, tree: dict[str, Any], binary: bytes) -> None:
    """One file that holds its buffer, whose length must be a multiple of four."""
    buffer: dict[str, Any] = {"byteLength": len(binary)}
    if path.suffix.lower() == ".gltf":
        buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(binary).decode("ascii")
    text = json.dumps(tree | {"buffers": [buffer]}).encode("ascii")
    if "uri" not in buffer:
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN") + binary
        text = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
    path.write_bytes(text)
