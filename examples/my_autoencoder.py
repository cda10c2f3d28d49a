"""A user's own network, as docs/tutorial.md attacks it."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import saga_engine

# Beside this file, since Blender's working folder is anywhere.
WEIGHTS = Path(__file__).with_name("my_autoencoder.pt")


class MyAutoencoder(nn.Module):
    """From B x n x 3 to B x n x 3, with its normalisation inside."""

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean)
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(mean.numel(), 64), nn.ELU(), nn.Linear(64, 8))
        self.decoder = nn.Sequential(nn.Linear(8, 64), nn.ELU(), nn.Linear(64, mean.numel()))

    def forward(self, vertices: Tensor) -> Tensor:
        return self.mean + 0.01 * self.decoder(self.encoder((vertices - self.mean) / 0.01)).view(vertices.shape)


def load() -> nn.Module:
    """What `--victim my_autoencoder.py:load` calls."""
    state = torch.load(WEIGHTS, weights_only=True)
    model = MyAutoencoder(state["mean"])
    model.load_state_dict(state)
    return model


def train(folder: Path) -> None:
    torch.manual_seed(0)
    shapes = torch.from_numpy(
        np.stack([saga_engine.read_mesh(file).vertices for file in sorted(folder.glob("*/*.obj"))])
    )
    model = MyAutoencoder(shapes.mean(0))
    adam = torch.optim.Adam(model.parameters(), 3e-4)
    for _ in range(400):
        adam.zero_grad()
        ((model(shapes) - shapes) / 0.01).square().mean().backward()
        adam.step()
    torch.save(model.state_dict(), WEIGHTS)


if __name__ == "__main__":
    train(Path("meshes"))
