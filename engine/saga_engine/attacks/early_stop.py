"""How far a targeted attack goes when no strength is given."""

from torch import Tensor

from saga_engine.attacks.drafting import SLACKS, Drafting
from saga_engine.attacks.spaces import Space
from saga_engine.geometry.planes import length, to_planes
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.triangles import Triangles

# RMS changes of the edges' log lengths, at which proportions begin to look different, and plainly do.
NOTICEABLE, CONSPICUOUS = 0.038, 0.044


def early_shares(drafting: Drafting, space: Space, surface: Surface, sources: Tensor) -> Tensor:
    """The whole way, less the last few percent where those alone would change the proportions: (P,)."""
    rest = to_planes(sources)
    whole, early = (length(surface.edge_vectors(space.expand(point).add_(rest))) for point in drafting.extremes())
    weights = Triangles.of(surface, rest).vertex_areas[surface.edges].sum(1)
    stretch = ((weights * (whole / early).log().square()).sum(0) / weights.sum(0)).sqrt()
    return 1 - SLACKS[-1] * ((stretch - NOTICEABLE) / (CONSPICUOUS - NOTICEABLE)).nan_to_num(0).clamp(0, 1)
