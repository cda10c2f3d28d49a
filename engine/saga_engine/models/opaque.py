"""A user's own module, made to behave like any other victim."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from saga_engine.errors import InputError
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.user_code import describe_failure

# A module that fails on a batch of one or of three is tried with each of these as its fixed batch size.
USUAL_BATCH_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 50, 64, 100, 128, 256)


class OpaqueAutoencoder(Autoencoder):
    """Hides the module's float type, a fixed batch size, and whatever it returns beside the reconstruction."""

    architecture = "module"

    def __init__(
        self, module: nn.Module, name: str, takes: tuple[torch.dtype, int | None, int | None] | None = None
    ) -> None:
        """`takes` is the input's type, batch size and vertex count, where the module declares them; None is any."""
        super().__init__()
        self.module, self.name = module.requires_grad_(False), name
        stored = (tensor.dtype for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point())
        self._dtype, self._fixed_batch, self.vertex_count = takes or (next(stored, torch.float32), None, None)
        self._probed = takes is not None

    def forward(self, shapes: Tensor) -> Tensor:
        for output in self._outputs(self.module, shapes):
            if output.shape[1:] in (shapes.shape[1:], (shapes[0].numel(),)):
                return output.reshape(shapes.shape).float()
        raise InputError(f"{self.name}: returns nothing of the input's shape, B x {shapes.shape[1]} x 3")

    def encode(self, shapes: Tensor) -> Tensor:
        for output in self._outputs(getattr(self.module, "encode", self.module), shapes):
            if output[0].numel() != shapes[0].numel():
                return output.flatten(1).float()
        raise InputError(f"{self.name}: the latent mode needs an `encode` method, or the code as a second result")

    def _outputs(self, function: Any, shapes: Tensor) -> list[Tensor]:
        """Every result of the function that has a row per shape."""
        shapes = shapes.to(self._dtype)
        try:
            if not self._probed:
                self._fixed_batch, self._probed = self._probe(shapes[:1].detach()), True
            size = self._fixed_batch or len(shapes)
            # The copy also guards the attack's shapes against a module that works in place.
            padded = torch.cat([shapes, shapes[:1].expand(-len(shapes) % size, -1, -1)])
            results = [_batched(function(batch.clone()), size) for batch in padded.split(size)]
        except (torch.OutOfMemoryError, MemoryError):
            raise
        except Exception as error:
            cause = describe_failure(error) + ("" if shapes.is_cpu else "; if it needs the CPU, pass --device cpu")
            raise InputError(f"{self.name}: fails on a mesh of {shapes.shape[1]:,} vertices: {cause}") from error
        return [torch.cat(parts)[: len(shapes)] for parts in zip(*results, strict=True)]

    def _probe(self, shape: Tensor) -> int | None:
        """The module's fixed batch size, or None if it takes any."""

        def takes(size: int) -> bool:
            try:
                return bool(_batched(self.module(shape.repeat(size, 1, 1)), size))
            except Exception:
                return False

        declared = getattr(self.module, "batch_size", 1)
        if takes(1) and takes(3):
            return None
        # Where no size works, the real call reports why.
        return next((size for size in (declared, *USUAL_BATCH_SIZES) if takes(size)), None)


def _batched(result: Any, size: int) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result] if result.dim() > 1 and len(result) == size else []
    parts = result.values() if isinstance(result, Mapping) else result if isinstance(result, tuple | list) else ()
    return [tensor for part in parts for tensor in _batched(part, size)]
