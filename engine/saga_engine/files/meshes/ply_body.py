"""The records after a PLY header, as one array per property."""

import struct
from dataclasses import dataclass, field

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import BadContent
from saga_engine.files.meshes import text as words
from saga_engine.files.meshes.checks import whole_numbers
from saga_engine.files.meshes.memo import Memo
from saga_engine.files.meshes.ply_header import Element, Header, Property


@dataclass(frozen=True)
class Columns:
    """The lists of a property are joined in `values`, and `lengths` says how long each was."""

    values: dict[str, Array] = field(default_factory=dict)
    lengths: dict[str, Array] = field(default_factory=dict)


def read_body(body: bytes, header: Header, memo: Memo) -> dict[str, Columns]:
    found = {}
    if header.byte_order is None:
        lines = words.filled_lines(words.plain_text(body))
        declared = sum(element.count for element in header.elements)
        if len(lines) != declared:
            raise BadContent(
                f"declares {declared:,} lines but has {len(lines):,}: it is cut short or its header is wrong"
            )
        for element in header.elements:
            found[element.name] = memo.parse(element.name, _from_text, lines[: element.count], element)
            del lines[: element.count]
        return found
    for element in header.elements:
        found[element.name], size = memo.parse(element.name, _from_bytes, body, element, header.byte_order)
        body = body[size:]
    if body.strip(b" \r\n\0"):
        raise BadContent(f"holds {len(body):,} bytes more than its header declares")
    return found


def _from_text(lines: list[bytes], element: Element) -> Columns:
    # Once parsed, text is a binary body in which every number is a double.
    doubles = [Property(part.name, "f8", part.length_type and "f8") for part in element.properties]
    body = words.numbers(b"\n".join(lines), "body").tobytes()
    columns, size = _from_bytes(body, Element(element.name, element.count, doubles), "=")
    if size != len(body):
        raise BadContent(f"its {element.name!a} lines hold more numbers than its header declares")
    for part in element.properties:
        if part.type[0] != "f":
            values = whole_numbers(columns.values[part.name], f"{part.name!a} values")
            narrow = values.astype(part.type)
            columns.values[part.name] = narrow if np.array_equal(narrow, values) else values
    return columns


def _from_bytes(body: bytes, element: Element, order: str) -> tuple[Columns, int]:
    """The columns, and the number of bytes that they took."""
    try:
        return _equal_records(body, element, order) or _unequal_records(body, element, order)
    except (struct.error, ValueError, OverflowError) as error:
        raise BadContent(
            f"does not hold the {element.count:,} {element.name!a} records that it declares: "
            "it is cut short or its header is wrong"
        ) from error


def _walk(body: bytes, element: Element, order: str, count: int) -> tuple[Array, Array]:
    """The first byte and the number of values of each property in the first `count` records: (count, properties)."""
    steps = [
        (_length_reader(order, part.length_type) if part.length_type else None, int(part.type[1]))
        for part in element.properties
    ]
    if count * sum(reader.size if reader else size for reader, size in steps) > len(body):
        raise ValueError
    place, starts, lengths = 0, [], []
    for _ in range(count):
        for reader, size in steps:
            length = 1
            if reader:
                length = int(reader.unpack_from(body, place)[0])
                place += reader.size
            starts.append(place)
            lengths.append(length)
            place += length * size
            if length < 0 or place > len(body):
                raise ValueError
    return np.reshape(starts, (count, -1)), np.reshape(lengths, (count, -1))


def _length_reader(order: str, code: str) -> struct.Struct:
    return struct.Struct(order + {"i8": "q", "u8": "Q"}.get(code, np.dtype(code).char))


def _equal_records(body: bytes, element: Element, order: str) -> tuple[Columns, int] | None:
    """The usual case, which needs no loop: every list is as long as in the first record."""
    (starts,), (lengths,) = _walk(body, element, order, 1)
    stride = int(starts[-1] + lengths[-1] * int(element.properties[-1].type[1]))
    held = min(element.count, len(body) // stride)

    def column(start: int, length: int, code: str) -> Array:
        return np.ndarray((held, length), order + code, body, start, (stride, int(code[1])))

    columns = Columns()
    for part, start, length in zip(element.properties, starts.tolist(), lengths.tolist(), strict=True):
        if part.length_type:
            if (column(start - int(part.length_type[1]), 1, part.length_type) != length).any():
                return None
            columns.lengths[part.name] = np.full(held, length)
        columns.values[part.name] = column(start, length, part.type).flatten()
    if element.count - held > stride:
        # Less than one stride is left, too little for the other records however short they are.
        raise ValueError
    return (columns, stride * held) if held == element.count else None


def _unequal_records(body: bytes, element: Element, order: str) -> tuple[Columns, int]:
    starts, lengths = _walk(body, element, order, element.count)
    columns = Columns()
    for index, part in enumerate(element.properties):
        size = int(part.type[1])
        at_every_byte: Array = np.ndarray(len(body) - size + 1, order + part.type, body, strides=(1,))
        columns.values[part.name] = at_every_byte[words.runs(starts[:, index], lengths[:, index], size)]
        if part.length_type:
            columns.lengths[part.name] = lengths[:, index].copy()
    return columns, int(starts[-1, -1] + lengths[-1, -1] * size)
