"""The image models that MeshAdv attacks."""

from dataclasses import replace

import torch

from saga_engine.models.user_code import is_factory
from saga_engine.models.vision.own import load_own
from saga_engine.models.vision.published import load_published
from saga_engine.models.vision.victim import ImageVictim


def load_image_victim(spec: str, device: torch.device, input_size: int | None = None) -> ImageVictim:
    """`spec` is a timm or transformers name, a folder with such a model, or `path.py:function`."""
    victim = load_own(spec, device) if is_factory(spec) else load_published(spec, device)
    if input_size is None:
        return victim
    return replace(victim, preprocessing=victim.preprocessing.for_size(input_size))
