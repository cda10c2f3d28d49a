"""The PointNet classifier with which SAGA's authors label shapes, under their parameter names."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class PointNet(nn.Module):
    """Shapes (P, n, 3) in their own units to logits (P, classes)."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.enc = _Pooled((3, 32, 128, 256, 512), (512, 512, 256, 128, 128))
        self.enc.transformers = nn.ModuleList([_Pooled((3, 64, 64), (64, 32, 9))])
        self.cla = nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, classes))

    def forward(self, shapes: Tensor) -> Tensor:
        points = shapes.mT
        turn = self.enc.get_submodule("transformers.0")(points).view(-1, 3, 3) + torch.eye(3, device=shapes.device)
        return self.cla(self.enc(turn @ points))


class _Pooled(nn.Module):
    """Layers on each point, a maximum over the points, and layers on that."""

    def __init__(self, point_widths: tuple[int, ...], pooled_widths: tuple[int, ...]) -> None:
        super().__init__()
        self.conv_layers = nn.Sequential(
            *(nn.Sequential(nn.Conv1d(a, b, 1), nn.BatchNorm1d(b), nn.ReLU()) for a, b in pairwise(point_widths))
        )
        hidden = (nn.Sequential(nn.Linear(a, b), nn.ReLU()) for a, b in pairwise(pooled_widths[:-1]))
        self.fc_layers = nn.Sequential(*hidden, nn.Linear(pooled_widths[-2], pooled_widths[-1]))

    def forward(self, points: Tensor) -> Tensor:
        return self.fc_layers(self.conv_layers(points).amax(2))
