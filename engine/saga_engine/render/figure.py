"""A grid of meshes from one camera and at one scale, with a colour bar."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.render.camera import Camera, Lens, upright
from saga_engine.render.palette import colourise
from saga_engine.render.raster import barycentric, rasterise, take
from saga_engine.render.vectors import face_vectors, interpolate, summed, unit

LONG_SIDE, LEAST_WIDTH, GAP, TITLE_HEIGHT, BAR_HEIGHT = 380, 230, 20, 36, 78
SUPERSAMPLING = 2
AZIMUTH, ELEVATION = 28.0, 10.0
PLAIN = (0.72, 0.79, 0.88)
INK = (40, 44, 52)
# Key, fill and rim, as seen by the camera (right, down, ahead), each as long as it is strong.
LIGHTS = ((-0.33, -0.40, -0.50), (0.17, 0.03, -0.17), (0.10, -0.14, 0.06))
AMBIENT = 0.13


@dataclass(frozen=True)
class Panel:
    """One picture: `vertices` (n, 3), coloured by `values` (n,) if there are any."""

    title: str
    vertices: Array
    values: Array | None = None


def draw_figure(
    path: Path, rows: list[list[Panel]], faces: Array, legend: str, upper: float, up: Literal["y", "z"] | None = None
) -> None:
    """Write the figure. Its colours run from 0 to `upper`, and `legend` names them.

    A mesh is Y up and faces +Z, or is Z up and faces -Y. Without `up`, the first is taken to be taller than deep.
    """
    panels = [panel for row in rows for panel in row]
    corners = torch.from_numpy(np.ascontiguousarray(faces.T, np.int64))
    used = torch.bincount(corners.flatten()).nonzero()[:, 0]
    shapes = [torch.tensor(panel.vertices.T, dtype=torch.float32, device="cpu").contiguous() for panel in panels]
    along_y, along_z = np.ptp(take(shapes[0][1:], used).numpy(), axis=1)
    facing = view_rotation(up or ("y" if along_y > 1.05 * along_z else "z"))
    shapes = [facing @ (shape - shape[:, used[0], None]) for shape in shapes]
    low, high = (torch.stack(ends) for ends in zip(*(take(s, used).aminmax(dim=1) for s in shapes), strict=True))
    extent = (high - low).amax(0).clamp(min=1e-30)
    size = float(extent[:2].max())
    width, height = (round(LONG_SIDE * float(side) / size) + 4 for side in extent[:2])
    width = max(width, LEAST_WIDTH)

    cell = (width + GAP, height + TITLE_HEIGHT + GAP // 2)
    coloured = any(panel.values is not None for panel in panels)
    sheet = Image.new(
        "RGB", (max(map(len, rows)) * cell[0] + GAP, len(rows) * cell[1] + (BAR_HEIGHT if coloured else GAP)), "white"
    )
    lens = Lens(width * SUPERSAMPLING, height * SUPERSAMPLING, LONG_SIDE / width, orthographic=True, near=-torch.inf)
    places = [(GAP + i * cell[0], GAP // 2 + j * cell[1]) for j, row in enumerate(rows) for i in range(len(row))]
    for panel, shape, centre, (left, top) in zip(panels, shapes, (low + high) / 2, places, strict=True):
        picture = shaded((shape - centre[:, None]) / size, corners, panel.values, upper, lens)
        sheet.paste(picture.reduce(SUPERSAMPLING), (left, top + TITLE_HEIGHT))
        write(sheet, panel.title, (left + width // 2, top + TITLE_HEIGHT // 2), 18, width + GAP // 2)
    if coloured:
        colour_bar(sheet, legend, upper)
    sheet.save(path, compress_level=1)


def write(sheet: Image.Image, text: str, centre: tuple[int, int], size: int, room: int) -> None:
    """A centred line of text, in smaller type if it would be wider than `room`."""
    length = ImageFont.load_default(size).getlength(text)
    font = ImageFont.load_default(max(6, int(size * min(1, room / max(length, 1)))))
    ImageDraw.Draw(sheet).text(centre, text, INK, font, anchor="mm")


def view_rotation(up: str, turn: float = AZIMUTH) -> Tensor:
    """From a mesh's axes to those of a camera that is `turn` degrees off its front."""
    azimuth, elevation, distance = torch.tensor([[turn], [ELEVATION], [1.0]], device="cpu")
    axes = Camera.orbit(azimuth.new_zeros(3), azimuth, elevation, distance, Lens(1, 1)).axes[0]
    return axes @ axes.new_tensor(upright(up))


def shaded(points: Tensor, corners: Tensor, values: Array | None, upper: float, lens: Lens) -> Image.Image:
    """Shade `points` (3, n), which are given along the camera's axes."""
    projected = Camera(points.new_zeros(1, 3), points.new_ones(3).diag()[None], lens).project(points)
    face = rasterise(projected, corners, lens).face.flatten()
    pixel = (face >= 0).nonzero()[:, 0]
    vertex = take(corners, take(face, pixel).long())
    weights, side = barycentric(projected[0], vertex, pixel % lens.width, pixel // lens.width)
    normals = unit(summed(face_vectors(points, corners), corners, points.shape[1]))
    normals = unit(interpolate(normals, vertex, weights)) * side
    lights = points.new_tensor(LIGHTS)
    diffuse = AMBIENT + (lights @ normals).clamp(min=0).sum(0)
    halfway = unit(unit(lights[0]) + points.new_tensor([0, 0, -1]))
    highlight = 0.06 * (halfway @ normals).clamp(min=0.3) ** 40
    colours = points.new_tensor(PLAIN)[:, None]
    if values is not None:
        between = interpolate(points.new_tensor(values)[None], vertex, weights)[0]
        colours = points.new_tensor(colourise(between.numpy(), upper).T)
    image = torch.full((lens.height * lens.width, 3), 255, dtype=torch.uint8, device="cpu")
    image[pixel] = ((colours * diffuse ** (1 / 1.7) + highlight).clamp(0, 1) * 255).byte().T
    return Image.fromarray(image.view(lens.height, lens.width, 3).numpy())


def colour_bar(sheet: Image.Image, legend: str, upper: float) -> None:
    """Fill the sheet's last `BAR_HEIGHT` rows."""
    width, top, middle = min(360, sheet.width - 80), sheet.height - BAR_HEIGHT + 36, sheet.width // 2
    ramp = (colourise(np.linspace(0, 1, width), 1) * 255).round().astype(np.uint8)
    left = middle - width // 2
    sheet.paste(Image.fromarray(np.tile(ramp, (12, 1, 1))), (left, top))
    ImageDraw.Draw(sheet).rectangle((left - 1, top - 1, left + width, top + 12), outline=(170, 174, 180))
    write(sheet, legend, (middle, top - 15), 15, sheet.width - GAP)
    for share in (0, 0.5, 1):
        write(sheet, f"{share * upper:.3g}", (left + round(share * width), top + 25), 13, 76)
