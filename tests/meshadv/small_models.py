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


class Renamer(nn.Module):
    """Calls the ball a kite once it is a little red, and misses it when it is redder. A bird sits in a corner."""

    labels = ("ball", "kite", "bird")
    image_size = 64

    def forward(self, images):
        ball, either = (torch.sigmoid(limit - 500 * _redness(images)) for limit in (10, 26))
        zero = 0 * ball
        middle, corner = torch.stack([ball, either - ball, zero], 1), torch.stack([zero, zero, zero + 0.9], 1)
        boxes = images.new_tensor([[0.5, 0.5, 0.8, 0.8], [0.04, 0.04, 0.08, 0.08]]).expand(len(images), -1, -1)
        return boxes, torch.stack([middle, corner], 1)


class Broken(Classifier):
    """Passes the checks at loading, and fails on the pictures of an attack."""

    def forward(self, images):
        if images.requires_grad and images.std() > 0:
            raise RuntimeError("the model broke")
        return super().forward(images)
