"""The convolutional mesh autoencoder of Ranjan, Bolkart, Sanyal and Black (CoMA, 2018)."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from saga_engine.arrays import Array
from saga_engine.geometry.decimation import decimate, interpolation
from saga_engine.geometry.surface import Surface
from saga_engine.linalg.sparse_map import SparseMap
from saga_engine.models.autoencoder import Autoencoder

ORDER = 6
LATENT_SIZE = 8
LEVELS, SAMPLING_FACTOR, MIN_LEVEL_SIZE = 4, 4, 8
ENCODER_WIDTHS = (3, 16, 16, 16, 32)
DECODER_WIDTHS = (32, 32, 16, 16, 16, 3)
INITIAL_GAIN = 2.0
# Vertices that hardly move in the data would otherwise be magnified without bound.
MIN_SPREAD = 0.1


class ComaAutoencoder(Autoencoder):
    """Chebyshev convolutions over a pyramid of ever coarser meshes. Features are (vertices, P, channels)."""

    architecture = "coma"

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.mean, self.spread = nn.Buffer(state["mean"]), nn.Buffer(state["spread"])
        self.weights = nn.ParameterDict({
            name.removeprefix("weights."): nn.Parameter(values, requires_grad=False)
            for name, values in state.items() if name.startswith("weights.")
        })  # fmt: skip
        self.vertex_count = count = len(self.mean)
        self._operators, self._down, self._up = [], [], []
        for level in range(LEVELS):
            faces, kept, corners, shares = (
                state[f"pyramid.{level}.{part}"].cpu().numpy() for part in ("faces", "kept", "corners", "shares")
            )
            adjacency = Surface(faces, count).adjacency
            scaling = sp.diags(np.diff(adjacency.indptr).clip(1) ** -0.5)
            self._operators.append(SparseMap(-scaling @ adjacency @ scaling))
            self._down.append(SparseMap(sp.identity(count, format="csr")[kept]))
            mixture = sp.csr_matrix((shares, corners, 3 * np.arange(count + 1)), shape=(count, len(kept)))
            mixture.check_format()
            self._up.append(SparseMap(mixture))
            count = len(kept)

    def encode(self, shapes: Tensor) -> Tensor:
        features = ((shapes - self.mean) / self.spread).transpose(0, 1).contiguous()
        for level in range(LEVELS):
            features = _across(self._down[level], self._convolve(features, level, f"encoder{level}")).relu()
        return self._dense(features.transpose(0, 1).flatten(1), "code")

    def forward(self, shapes: Tensor) -> Tensor:
        features = self._dense(self.encode(shapes), "seed").relu()
        features = features.view(len(shapes), -1, DECODER_WIDTHS[0]).transpose(0, 1)
        for step, level in enumerate(reversed(range(LEVELS))):
            features = self._convolve(_across(self._up[level], features), level, f"decoder{step}").relu()
        return self._convolve(features, 0, f"decoder{LEVELS}").transpose(0, 1) * self.spread + self.mean

    def _dense(self, values: Tensor, name: str) -> Tensor:
        return torch.addmm(self.weights[f"{name}_bias"], values, self.weights[name])

    def _convolve(self, features: Tensor, level: int, name: str) -> Tensor:
        """The sum of T_k(S) x W_k, with the sparse products on whichever side has fewer channels."""
        weights, bias, operator = self.weights[name], self.weights[f"{name}_bias"], self._operators[level]
        if weights.shape[2] < weights.shape[1]:
            # Clenshaw's recurrence.
            last = features @ weights[-1]
            before = torch.zeros_like(last)
            for order in range(ORDER - 2, 0, -1):
                last, before = (features @ weights[order]).add(_across(operator, last), alpha=2) - before, last
            return features @ weights[0] + _across(operator, last) - before + bias
        terms = [features, _across(operator, features)]
        for _ in range(ORDER - 2):
            terms.append(2 * _across(operator, terms[-1]) - terms[-2])
        return nn.functional.linear(torch.cat(terms, dim=2), weights.flatten(0, 1).T, bias)


def _across(operator: SparseMap, features: Tensor) -> Tensor:
    return operator(features.flatten(1)).view(-1, *features.shape[1:])


def initial_state(shapes: Tensor, template: Array, faces: Array, generator: torch.Generator) -> dict[str, Tensor]:
    """The normalisation of training `shapes`, the template's pyramid, and random weights, on the CPU."""
    spread = shapes.std(0, correction=0).cpu()
    state = {"mean": shapes.mean(0).cpu(), "spread": spread.clamp_min(MIN_SPREAD * spread.mean())}
    for level in range(LEVELS):
        count = max(-(-len(template) // SAMPLING_FACTOR), MIN_LEVEL_SIZE)
        kept, coarse = decimate(template, Surface(faces, len(template)), count)
        if not len(coarse):
            kept, coarse = np.arange(len(template)), faces
        mixture = interpolation(template, template[kept], coarse)
        parts = {"faces": faces, "kept": kept, "corners": mixture.indices, "shares": mixture.data}
        state |= {f"pyramid.{level}.{name}": torch.from_numpy(values.copy()) for name, values in parts.items()}
        template, faces = template[kept], coarse

    bottom = len(template) * ENCODER_WIDTHS[-1]
    sizes: dict[str, tuple[int, ...]] = {"code": (bottom, LATENT_SIZE), "seed": (LATENT_SIZE, bottom)}
    for half, widths in (("encoder", ENCODER_WIDTHS), ("decoder", DECODER_WIDTHS)):
        sizes |= {f"{half}{index}": (ORDER, *pair) for index, pair in enumerate(pairwise(widths))}
    for name, size in sizes.items():
        weight = torch.randn(size, generator=generator, device="cpu")
        state[f"weights.{name}"] = weight * (INITIAL_GAIN / weight[..., 0].numel()) ** 0.5
        state[f"weights.{name}_bias"] = weight.new_zeros(size[-1])
    return state
