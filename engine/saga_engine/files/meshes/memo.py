"""Registered meshes repeat their faces and UVs byte for byte, so a data set parses them once."""

from collections.abc import Callable
from typing import Any, TypeVar

Parsed = TypeVar("Parsed")


class Memo:
    """Remembers the latest call for each part of a file."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[tuple[Any, ...], Any]] = {}

    def parse(self, part: str, parser: Callable[..., Parsed], *arguments: Any) -> Parsed:
        if part not in self._latest or self._latest[part][0] != (parser, *arguments):
            self._latest[part] = (parser, *arguments), parser(*arguments)
        return self._latest[part][1]
