"""Whoever started a job."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from saga_engine.progress import Progress, silent

Summary = dict[str, Any]
"""What a job returns: plain values that JSON can hold."""


@dataclass(frozen=True)
class Caller:
    """`ask`, where the caller has one, puts a question to it and waits for the answer."""

    progress: Progress = silent
    ask: Callable[[Summary], Summary] | None = None
