"""What every victim's network offers."""

from torch import Tensor, nn


class Autoencoder(nn.Module):
    """Maps shapes (P, n, 3) to their reconstructions, in the mesh's own units."""

    architecture: str
    vertex_count: int | None

    def encode(self, shapes: Tensor) -> Tensor:
        """The latent codes: (P, z)."""
        raise NotImplementedError
