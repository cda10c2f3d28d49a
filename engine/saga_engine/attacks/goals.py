"""What an attack wants of the victim, as a residual that is zero when it has its way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from saga_engine.geometry.measures import rms_radius
from saga_engine.models.autoencoder import Autoencoder

Mode = Literal["targeted", "untargeted", "latent"]

# An untargeted attack changes the reconstruction by this share of the source's radius, about as much as people differ.
UNTARGETED_SHARE = 0.1


@dataclass(frozen=True)
class Goal:
    """`reference` makes of targets (P, n, 3) a row each, and `residual` compares shapes with those rows: (P, R).

    `hold` gives the rows with which the residual of some shapes is zero.
    """

    reference: Callable[[Tensor], Tensor]
    residual: Callable[[Tensor, Tensor], Tensor]
    hold: Callable[[Tensor, Tensor], Tensor]


def make_goal(model: Autoencoder, mode: Mode) -> Goal:
    if mode == "latent":
        return Goal(model.encode, lambda shapes, codes: model.encode(shapes) - codes, lambda s, _: model.encode(s))
    if mode == "untargeted":
        return _untargeted(model)

    def residual(shapes: Tensor, targets: Tensor) -> Tensor:
        return (model(shapes) - targets).flatten(1) / shapes.shape[1] ** 0.5

    return Goal(lambda targets: targets, residual, lambda shapes, _: model(shapes))


def _untargeted(model: Autoencoder) -> Goal:
    """A row is the clean reconstruction, with one more vertex whose coordinates are the wanted change."""

    def row(clean: Tensor, change: Tensor) -> Tensor:
        return torch.cat([clean, change[:, None, None].expand(-1, 1, 3)], dim=1)

    return Goal(
        lambda sources: row(clean := model(sources), wanted_change(clean)),
        lambda shapes, rows: rows[:, -1, :1] - shape_change(model(shapes), rows[:, :-1])[:, None],
        lambda shapes, rows: row(rows[:, :-1], shape_change(model(shapes), rows[:, :-1])),
    )


def wanted_change(clean: Tensor) -> Tensor:
    return UNTARGETED_SHARE * rms_radius(clean)


def shape_change(reconstruction: Tensor, clean: Tensor) -> Tensor:
    """RMS distance between two reconstructions, not counting a translation."""
    return rms_radius(reconstruction - clean)
