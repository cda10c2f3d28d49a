"""How long work tells whoever started it how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage's name and the fraction of it that is done. It may raise to stop the work."""


def silent(stage: str, fraction: float) -> None:
    """Report to no one."""
