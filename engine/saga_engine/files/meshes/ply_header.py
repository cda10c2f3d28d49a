"""What a PLY file says that it holds."""

import codecs
import re
from dataclasses import dataclass, field

from saga_engine.files.limits import MAX_CORNERS, MAX_POLYGONS, MAX_VERTICES, BadContent, check_count, parsing

MAX_HEADER_BYTES = 2**16
_NAMES = {
    "i1": "char int8",
    "u1": "uchar uint8",
    "i2": "short int16",
    "u2": "ushort uint16",
    "i4": "int int32",
    "u4": "uint uint32",
    "i8": "int64",
    "u8": "uint64",
    "f4": "float float32",
    "f8": "double float64",
}
_TYPES = {name: code for code, names in _NAMES.items() for name in names.split()}
_BYTE_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_LIMITS = {"vertex": (MAX_VERTICES, "vertices"), "face": (MAX_POLYGONS, "polygons")}


@dataclass(frozen=True)
class Property:
    """A number or, with a `length_type`, a list of numbers. Types are numpy's codes."""

    name: str
    type: str
    length_type: str | None = None


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    """`byte_order` is None for text."""

    elements: list[Element]
    byte_order: str | None
    size: int


def read_header(data: bytes) -> Header:
    if not data[:16].removeprefix(codecs.BOM_UTF8).lstrip().lower().startswith(b"ply"):
        raise BadContent("does not start with `ply`")
    if not (end := re.compile(rb"[\r\n][ \t]{0,16}end_header[ \t]*(\r\n|\n|\r)").search(data, 0, MAX_HEADER_BYTES)):
        raise BadContent("its PLY header has no end: it is cut short or damaged")
    elements: list[Element] = []
    formats = []
    with parsing("a PLY header"):
        for line in data[: end.start()].lstrip().splitlines()[1:]:
            match line.rstrip(b"\0").decode("latin-1").split():
                case [] | ["comment" | "obj_info", *_]:
                    pass
                case ["format", name, _]:
                    formats.append(_BYTE_ORDERS[name])
                case ["element", name, count]:
                    check_count(int(count), *_LIMITS.get(name, (MAX_CORNERS, "further elements")))
                    elements.append(Element(name, int(count)))
                case ["property", "list", length_type, item_type, name] if _TYPES[length_type][0] != "f":
                    elements[-1].properties.append(Property(name, _TYPES[item_type], _TYPES[length_type]))
                case ["property", item_type, name]:
                    elements[-1].properties.append(Property(name, _TYPES[item_type]))
                case _:
                    raise BadContent(f"its PLY header has the unknown line {line[:60].decode('latin-1')!a}")
    if len(formats) != 1:
        raise BadContent("its PLY header does not say whether it is text or binary")
    return Header([element for element in elements if element.count and element.properties], formats[0], end.end())
