"""What an attack wants of the victim, as a residual that is zero when it has its way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from saga_engine.geometry.measures import rms_radius
from saga_engine.models.autoencoder import Autoencoder

Mode = Literal["targeted", "untargeted", "latent"]

# An untargeted attack changes the reconstruction by this share of the source's radius, about as much as people differ.
UNTARGETED_SHARE = 0.1


@dataclass(frozen=True)
class Goal:
    """`reference` makes of targets (P, n, 3) a row each; `residual` compares shapes with those rows, giving (P, R)."""

    reference: Callable[[Tensor], Tensor]
    residual: Callable[[Tensor, Tensor], Tensor]


def make_goal(model: Autoencoder, mode: Mode) -> Goal:
    if mode == "latent":
        return Goal(model.encode, lambda shapes, codes: model.encode(shapes) - codes)
    if mode == "untargeted":
        return Goal(model, lambda shapes, clean: (wanted_change(clean) - shape_change(model(shapes), clean))[:, None])
    return Goal(
        lambda targets: targets, lambda shapes, targets: (model(shapes) - targets).flatten(1) / shapes.shape[1] ** 0.5
    )


def wanted_change(clean: Tensor) -> Tensor:
    return UNTARGETED_SHARE * rms_radius(clean)


def shape_change(reconstruction: Tensor, clean: Tensor) -> Tensor:
    """RMS distance between two reconstructions, not counting a translation."""
    return rms_radius(reconstruction - clean)
