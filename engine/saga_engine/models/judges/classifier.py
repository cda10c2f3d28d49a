"""The judge of identity: the paper's PointNet, on a fixed choice of vertices."""

import numpy as np
import torch
from torch import Tensor, nn

from saga_engine.arrays import Array
from saga_engine.cache import cached_arrays
from saga_engine.code_digest import engine_digest
from saga_engine.models.judges.fitting import descend, seeded
from saga_engine.models.pointnet import PointNet
from saga_engine.progress import Progress

POINTS, BATCH, RATE = 128, 16, 1e-3
STEPS = 400
# The training shapes' departures from their mean are magnified to this share of its radius, if they are smaller.
SPREAD = 0.5
NO_LABEL = -1


class Classifier(nn.Module):
    """Shapes (P, n, 3) to logits. It sees the vertices `chosen`, as a caricature of their `mean` of radius one.

    People differ by millimetres. On plain coordinates, PointNet needs a thousand epochs to notice.
    """

    def __init__(self, network: nn.Module, chosen: Tensor, examples: Tensor) -> None:
        """`examples` (N, len(chosen), 3) are the chosen vertices of the training shapes."""
        super().__init__()
        self.network, self.chosen, self.mean = network, chosen, examples.mean(0)
        centred = self.mean - self.mean.mean(0)
        radius, spread = (float(one.square().sum(-1).mean().sqrt()) for one in (centred, examples - self.mean))
        self.rest, self.gain = centred / radius, max(1 / radius, SPREAD / spread if spread else 0)

    def points(self, vertices: Tensor) -> Tensor:
        return self.rest + self.gain * (vertices - self.mean)

    def forward(self, shapes: Tensor) -> Tensor:
        return self.network(self.points(shapes[:, self.chosen]))

    @torch.no_grad()
    def label(self, shapes: Array | Tensor) -> Array:
        """The class of each shape, or `NO_LABEL` for one that is not finite."""
        labels = []
        for start in range(0, len(shapes), 32):
            part = torch.as_tensor(shapes[start : start + 32], device=self.mean.device)
            labels.append(torch.where(part.isfinite().flatten(1).all(1), self(part).argmax(1), NO_LABEL))
        return torch.cat(labels).cpu().numpy()


def trained_classifier(
    shapes: Array, labels: Array, steps: int | None, seed: int, device: torch.device, progress: Progress
) -> Classifier:
    """Train on `shapes` (N, n, 3), or read the weights from the cache."""
    chosen, steps = _spread_out(shapes.mean(0), POINTS), steps or STEPS
    examples = np.ascontiguousarray(shapes[:, chosen])
    network = seeded(lambda: PointNet(int(labels.max()) + 1), seed, device)
    classifier = Classifier(network, *(torch.as_tensor(one, device=device) for one in (chosen, examples)))

    def train() -> dict[str, Array]:
        points, wanted = (torch.as_tensor(one, device=device) for one in (examples, labels))
        points, rng = classifier.points(points), np.random.default_rng(seed)
        # Every class is drawn equally often, however few shapes it has.
        chances = 1 / np.bincount(labels)[labels]

        def batch() -> tuple[Tensor, Tensor]:
            drawn = torch.as_tensor(rng.choice(len(labels), BATCH, p=chances / chances.sum()), device=device)
            return points[drawn], wanted[drawn]

        for step in descend(network, batch, steps, RATE):
            progress("Training the classifier", step / steps)
        return {name: values.cpu().numpy() for name, values in network.state_dict().items()}

    weights = cached_arrays("classifier", (engine_digest(), examples, labels, steps, seed), train)
    network.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
    return classifier.eval().requires_grad_(False)


def _spread_out(vertices: Array, count: int) -> Array:
    """Farthest-point sampling."""
    chosen, distances = [0], np.full(len(vertices), np.inf)
    while len(chosen) < min(count, len(vertices)):
        distances = np.minimum(distances, np.square(vertices - vertices[chosen[-1]]).sum(1))
        chosen.append(int(distances.argmax()))
    return np.array(chosen)
