"""Victims for `path.py:function` whose weak points are known."""

import torch
from torch import nn


def _redness(images):
    return (images[:, 0] - images[:, 1]).mean((1, 2))


class Classifier(nn.Module):
    labels = ("plain", "red", "top-heavy")
    image_size = 64

    def forward(self, images):
        tilt = (images[:, :, :32] - images[:, :, 32:]).mean((1, 2, 3))
        return torch.stack([0 * tilt + 12, 500 * _redness(images), 20 * tilt], 1)


class Detector(nn.Module):
    """Laid out as YOLO is: a box and an objectness per cell, times class probabilities. It misses red things."""

    labels = ("ball", "kite")
    image_size = (64, 64)

    def forward(self, images):
        objectness = torch.sigmoid(12 - 500 * _redness(images))[:, None] * images.new_tensor([1, 0.1])
        boxes = images.new_tensor([[0.5, 0.5, 0.8, 0.8], [0.2, 0.2, 0.1, 0.1]]).expand(len(images), -1, -1)
        return boxes, objectness[..., None] * images.new_tensor([0.95, 0.05])


class Frozen(Classifier):
    def forward(self, images):
        return super().forward(images).detach()
