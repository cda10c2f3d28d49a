"""A network to attack, with whatever is known of the shapes that it was made for."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches

from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Mesh
from saga_engine.models.autoencoder import Autoencoder


@dataclass(frozen=True, eq=False)
class Victim:
    """`basis` (n, k) is the `template`'s. `samples` gives a class's shapes (k, n, 3) by its place in `class_names`."""

    name: str
    model: Autoencoder
    template: Mesh | None = None
    basis: Tensor | None = None
    class_names: tuple[str, ...] = ()
    unseen_classes: tuple[str, ...] = ()
    samples: Callable[[int], Array] | None = None

    def shapes_of(self, class_name: str) -> Array:
        if self.samples is None:
            raise InputError(f"{self.name}: has no sample shapes; embedded victims and those from `saga train` do")
        if class_name not in self.class_names:
            closest = get_close_matches(class_name, self.class_names, 12, 0)
            raise InputError(f"{self.name}: has no class {class_name!r}; it has {', '.join(sorted(closest))}")
        return self.samples(self.class_names.index(class_name))
