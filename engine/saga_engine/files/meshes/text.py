"""Numbers in text files, parsed and printed in bulk."""

import codecs
import io

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import BadContent, parsing

# Nine digits are the fewest that give every float32 back.
EXACT = " %.9g"
_SPACES_AND_NEWLINES = bytes.maketrans(b"\t\r", b" \n")
_BYTES_AT_ONCE = 2**22


def plain_text(data: bytes) -> bytes:
    """With spaces for tabs and "\\n" for every kind of line end. Only ASCII matters, so nothing is decoded."""
    if b"\0" in data:
        raise BadContent("holds zero bytes where text should be: it is damaged, or UTF-16 (save it as UTF-8)")
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\r" in data or b"\t" in data:
        return data.replace(b"\r\n", b"\n").translate(_SPACES_AND_NEWLINES)
    return data


def filled_lines(text: bytes) -> list[bytes]:
    return list(filter(bytes.strip, text.split(b"\n")))


def table(lines: list[bytes], columns: int, what: str) -> Array:
    """A row of at least `columns` numbers per line. Further columns are kept if all lines have them."""
    if not lines:
        return np.empty((0, columns))
    if not lines[0].strip():
        raise BadContent(f"the first line of its {what} is empty")
    with parsing(f"made of numbers in its {what}"):
        try:
            rows = np.loadtxt(lines, comments=None, ndmin=2, encoding="latin-1")
        except ValueError:
            rows = np.loadtxt(lines, comments=None, ndmin=2, encoding="latin-1", usecols=range(columns))
    if len(rows) < len(lines) or rows.shape[1] < columns:
        raise BadContent(f"a line of its {what} has fewer than {columns} numbers")
    return rows


def numbers(text: bytes, what: str) -> Array:
    """All the numbers, whatever lines they are on."""
    stream, parts = io.BytesIO(text), [np.empty(0)]
    while part := stream.read(_BYTES_AT_ONCE) + stream.readline():
        if part.strip():
            parts.append(table([part.replace(b"\n", b" ")], 1, what)[0])
    return np.concatenate(parts)


def word_counts(lines: list[bytes]) -> Array:
    return np.fromiter(map(len, map(bytes.split, lines)), np.int64, len(lines))


def runs(starts: Array, lengths: Array, step: int = 1) -> Array:
    """start, start + step, ... for each start and length, joined."""
    return np.repeat(starts - step * (np.cumsum(lengths) - lengths), lengths) + step * np.arange(lengths.sum())


def print_rows(line: str, rows: Array) -> str:
    return (line + "\n") * len(rows) % tuple(rows.ravel().tolist())


def print_polygons(head: str, corner: str, values: Array, sizes: Array) -> str:
    """A line per polygon: `head`, in which {} is its size, then `corner` filled in from `values` for each corner."""
    lines = {size: head.format(size) + corner * size + "\n" for size in np.unique(sizes).tolist()}
    return "".join(map(lines.__getitem__, sizes.tolist())) % tuple(values.ravel().tolist())
