"""Photographs, masks, textures and other renderers' pictures."""

import io
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from saga_engine.errors import InputError


def read_picture(path: Path, under: float = 1.0, embedded: bytes | None = None) -> Tensor:
    """An image file, or one `embedded` in it, upright and on the CPU, as (1, 3, H, W) in 0..1.

    Its transparent parts show the grey value `under`.
    """
    try:
        with Image.open(path if embedded is None else io.BytesIO(embedded)) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            pixels = torch.from_numpy(np.array(image.convert("RGBA"))).permute(2, 0, 1)[None] / 255
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image ({getattr(error, 'strerror', None) or error})") from error
    return pixels[:, :3] * pixels[:, 3:] + under * (1 - pixels[:, 3:])
