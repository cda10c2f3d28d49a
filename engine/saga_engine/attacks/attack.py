"""What all attacks have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from saga_engine.attacks.spaces import Space
from saga_engine.attacks.terms import Term, total
from saga_engine.geometry.planes import from_planes
from saga_engine.solvers.penalised import Cost

Observer = Callable[[float, Callable[[], Tensor]], None]
"""Told after each step how far the batch is, and given a way to get its first shift (n, 3). It may raise to stop."""


@dataclass(frozen=True)
class Outcome:
    """The adversarial shapes (P, n, 3) and, where the attack counted them, the crossing faces that each added (P,)."""

    adversarial: Tensor
    added_crossings: Tensor | None = None


class Attack(Protocol):
    """An attack that has been prepared for one victim and one kind of mesh."""

    def __call__(self, sources: Tensor, targets: Tensor, observe: Observer, start: Tensor | None) -> Outcome:
        """Attack a batch of pairs. `start`, if given, holds the shifts of a similar attack."""


def reporter(observe: Observer, space: Space, fraction: float) -> Callable[[Tensor], None]:
    """What a solver calls with its points after a step."""
    return lambda point: observe(fraction, lambda: shift_of(space, point[:1])[0])


def shift_of(space: Space, point: Tensor) -> Tensor:
    """(P, N) -> (P, n, 3)."""
    return from_planes(space.expand(point))


def cost_in(space: Space, terms: list[Term]) -> Cost:
    def cost(point: Tensor) -> tuple[Tensor, Tensor]:
        value, gradient = total(terms, space.expand(point))
        return value, space.pull(gradient)

    return cost
