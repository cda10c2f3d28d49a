"""A user's own image model, from `path.py:function`."""

import torch
from torch import Tensor, nn

from saga_engine.errors import InputError
from saga_engine.models.user_code import call_factory, describe_failure, moved_to
from saga_engine.models.vision.preprocessing import Preprocessing
from saga_engine.models.vision.victim import ImageVictim

DEFAULT_SIZE = 224


def load_own(spec: str, device: torch.device) -> ImageVictim:
    """The function returns a module from pictures (B, 3, H, W) in 0..1 to logits, or to boxes and scores.

    The module may have `labels`, a name per class, and `image_size`, a side or a height and a width.
    """
    network = call_factory(spec)
    if not isinstance(network, nn.Module):
        raise InputError(f"{spec}: returned a {type(network).__name__}, not a torch module")
    network = moved_to(network, device).eval().requires_grad_(False)
    size = getattr(network, "image_size", DEFAULT_SIZE)
    height, width = (size, size) if isinstance(size, int) else size
    trial = torch.full((1, 3, height, width), 0.5, device=device, requires_grad=True)
    try:
        outputs = network(trial)
    except Exception as error:
        raise InputError(
            f"{spec}: fails on a picture of shape {tuple(trial.shape)} ({describe_failure(error)})"
        ) from error
    detects = isinstance(outputs, tuple | list) and len(outputs) == 2
    scores = outputs[1] if detects else outputs
    if not isinstance(scores, Tensor) or scores.ndim != 2 + detects or (not detects and scores.shape[1] < 2):
        raise InputError(f"{spec}: must return logits (B, classes), or boxes (B, K, 4) and scores (B, K, classes)")
    if not scores.requires_grad:
        raise InputError(f"{spec}: passes no gradient to the picture; remove no_grad and detach from it")
    labels = tuple(map(str, getattr(network, "labels", range(scores.shape[-1]))))
    if len(labels) != scores.shape[-1]:
        raise InputError(f"{spec}: has {len(labels)} labels but {scores.shape[-1]} classes")
    return ImageVictim(spec, network, Preprocessing((height, width)), labels, detects, device)
