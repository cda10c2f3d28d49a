"""The paper's victim: a perceptron 3n-300-200-30-200-3n with tanh after every layer but the last."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn

from saga_engine.linalg.dense_map import linear
from saga_engine.models.autoencoder import Autoencoder

HIDDEN_SIZES = (300, 200, 30, 200)
AUTHORS_LAYERS = ("E_lins.0", "E_lins.1", "E_lins.2", "D_lins.0", "D_last")


class MlpAutoencoder(Autoencoder):
    """A small core between two linear maps, `inward` from the vertices and `outward` to them.

    An attack folds those maps into its own, and then runs the core without ever touching a vertex.
    """

    architecture = "mlp"

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        """From weights under the authors' names. With `axes`, `mean` and `scale` they act on principal coordinates."""
        super().__init__()
        first, second, third, fourth, last = (_linear(state[f"{n}.weight"], state[f"{n}.bias"]) for n in AUTHORS_LAYERS)
        encoder, decoder = [first, nn.Tanh(), second, nn.Tanh(), third, nn.Tanh()], [fourth, nn.Tanh(), last]
        if "axes" in state:
            axes, mean, scale = state["axes"], state["mean"].flatten(), state["scale"]
            encoder.insert(0, _linear(axes / scale, -(axes @ mean) / scale))
            decoder.append(_linear(axes.T * scale, mean))
        self.inward, self.encoder = encoder[0], nn.Sequential(*encoder[1:])
        self.decoder, self.outward = nn.Sequential(*decoder[:-1]), decoder[-1]
        self.vertex_count = len(self.inward_weight.T) // 3

    @property
    def inward_weight(self) -> Tensor:
        return self.inward.get_parameter("weight")

    def encode(self, shapes: Tensor) -> Tensor:
        return self.encoder(self.inward(shapes.flatten(1)))

    def forward(self, shapes: Tensor) -> Tensor:
        return self.outward(self.decoder(self.encode(shapes))).view(shapes.shape)

    @cached_property
    def output_frame(self) -> tuple[Tensor, Tensor]:
        """Orthonormal columns U and a small matrix R whose product is the weight of `outward`."""
        weight = self.outward.get_parameter("weight").double()
        lengths, directions = spanning_directions(weight.T @ weight)
        return (weight @ (directions / lengths)).float(), (directions * lengths).T.float()

    def core_jacobians(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Derivatives of the code by the features, (P, z, m), and of the decoder's output by the code, (P, z, q)."""
        code, factors = _chain(self.encoder, features)
        rows = tangents = torch.eye(code.shape[1], device=code.device).expand(len(code), -1, -1)
        for factor in reversed(factors):
            rows = linear(rows, factor.T) if factor.dim() == 2 else rows * factor
        for factor in _chain(self.decoder, code)[1]:
            tangents = linear(tangents, factor) if factor.dim() == 2 else tangents * factor
        return rows, tangents


def spanning_directions(gram: Tensor) -> tuple[Tensor, Tensor]:
    """The singular values of a float32 weight and their directions as columns, from its float64 Gram matrix."""
    squares, directions = torch.linalg.eigh(gram)
    # What is left below this is the rounding of a weight of lower rank.
    kept = squares > 1e-12 * squares[-1]
    return squares[kept].sqrt(), directions[:, kept]


def _chain(layers: nn.Sequential, values: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The layers' output, and each one's derivative: a weight (out, in), or the slopes of a tanh (P, 1, size)."""
    factors: list[Tensor] = []
    for layer in layers:
        values = layer(values)
        factors.append(layer.weight if isinstance(layer, nn.Linear) else 1 - values[:, None].square())
    return values, factors


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = _Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = (nn.Parameter(values.float(), requires_grad=False) for values in (weight, bias))
    return layer


def initial_state(width: int, generator: torch.Generator) -> dict[str, Tensor]:
    """Xavier-uniform weights and zero biases for `width` inputs, on the CPU."""
    state = {}
    for name, (inputs, outputs) in zip(AUTHORS_LAYERS, pairwise((width, *HIDDEN_SIZES, width)), strict=True):
        weight = torch.empty(outputs, inputs, device="cpu")
        state[f"{name}.weight"] = nn.init.xavier_uniform_(weight, generator=generator)
        state[f"{name}.bias"] = weight.new_zeros(outputs)
    return state
