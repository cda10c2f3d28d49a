"""A victim that hides its gradients would make any attack fail, and so look robust. Catch it first."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from saga_engine.errors import InputError
from saga_engine.geometry.measures import rms_radius

STEP_SHARES = (1e-3, 1e-4, 1e-2, 1e-1)
REPEAT_TOLERANCE = 1e-4
MIN_AGREEMENT = 0.25


def check_gradients(network: Callable[[Tensor], Tensor], shape: Tensor, name: str) -> None:
    """Raise unless `network` is repeatable at `shape` (n, 3) and its gradient predicts how its output changes."""
    if fault := _fault(network, shape[None]):
        raise InputError(f"{name}: {fault}. An attack cannot work so, which says nothing about the victim's robustness")


def _fault(network: Callable[[Tensor], Tensor], shape: Tensor) -> str | None:
    with torch.enable_grad():
        twice = shape.repeat(2, 1, 1).requires_grad_()
        output = network(twice).flatten(1)
        if not output.isfinite().all():
            return "its output is not finite"
        if (output[0] - output[1]).norm() > REPEAT_TOLERANCE * output[0].norm():
            return "its output is random, and so are its gradients; use a variational model's mean, and no dropout"
        probe = torch.from_numpy(np.random.default_rng(0).standard_normal(output.shape[1])).to(output)
        try:
            gradient = torch.autograd.grad((output @ probe).sum(), twice)[0]
        except RuntimeError:
            return "its gradients are missing; look for detach, no_grad, numpy, or an operation without a derivative"
    if not gradient.isfinite().all():
        return "its gradients are not finite"
    if not gradient.any():
        return "its gradients are zero; look for rounding, or for units that saturate because the mesh is out of scale"
    if (gradient[0] - gradient[1]).norm() > 0.1 * gradient[0].norm():
        return "its gradients are random"
    direction = gradient[:1] / gradient[0].norm() * rms_radius(shape) * shape.shape[1] ** 0.5
    for share in STEP_SHARES:
        ahead, behind = network(torch.cat([shape + share * direction, shape - share * direction])).flatten(1)
        agreement = (ahead - behind) @ probe / (2 * share * (gradient[:1] * direction).sum())
        if MIN_AGREEMENT < agreement < 1 / MIN_AGREEMENT:
            return None
    return "its gradients are random or wrong: they do not predict how its output changes"
