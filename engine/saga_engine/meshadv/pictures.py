"""Before and after with the model's labels, and the vertex flow."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from saga_engine.render.camera import Camera
from saga_engine.render.colour import to_linear
from saga_engine.render.figure import BAR_HEIGHT, GAP, TITLE_HEIGHT, colour_bar, write
from saga_engine.render.palette import colourise
from saga_engine.render.raster import rasterise
from saga_engine.render.renderer import render
from saga_engine.render.scene import Body, Light, Paint, Scene

PANEL_WIDTH, LINE_HEIGHT, LINES = 448, 22, 3
BOX = (230, 40, 40)
FLOW_WIDTH, ARROW_SPACING, LONGEST_ARROW = 720, 9, 14


def to_image(picture: Tensor) -> Image.Image:
    """From (1, 3, H, W) in 0..1."""
    return Image.fromarray((picture[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy())


def draw_comparison(path: Path, panels: dict[str, tuple[Tensor, list[dict[str, Any]]]]) -> None:
    """Pictures by title, each with what the model saw in it."""
    shape = next(iter(panels.values()))[0].shape
    height = round(PANEL_WIDTH * shape[2] / shape[3])
    size = (len(panels) * (PANEL_WIDTH + GAP) + GAP, TITLE_HEIGHT + height + LINES * LINE_HEIGHT + GAP)
    sheet = Image.new("RGB", size, "white")
    for column, (title, (picture, seen)) in enumerate(panels.items()):
        panel = to_image(picture).resize((PANEL_WIDTH, height), Image.Resampling.LANCZOS)
        for entry in seen:
            if "box" in entry:
                _draw_box(panel, entry)
        left = GAP + column * (PANEL_WIDTH + GAP)
        sheet.paste(panel, (left, TITLE_HEIGHT))
        middle = left + PANEL_WIDTH // 2
        write(sheet, title, (middle, TITLE_HEIGHT // 2), 18, PANEL_WIDTH)
        lines = [f"{entry['label']}  {entry['score']:.0%}" for entry in seen[:LINES]] or ["nothing detected"]
        for row, line in enumerate(lines):
            write(sheet, line, (middle, TITLE_HEIGHT + height + 18 + row * LINE_HEIGHT), 14 if row else 18, PANEL_WIDTH)
    sheet.save(path)


def draw_flow(path: Path, subject: Body, shift: Tensor, camera: Camera, unit_length: float) -> None:
    """The subject coloured by how far each vertex moves, with lines that show which way, enlarged."""
    lens = camera.lens
    camera = replace(camera, lens=replace(lens, width=FLOW_WIDTH, height=round(FLOW_WIDTH * lens.height / lens.width)))
    lengths = shift.norm(dim=1)
    upper = float(lengths.max())
    colours = to_linear(shift.new_tensor(colourise(lengths.cpu().numpy(), upper)))
    body = replace(subject, paint=Paint(colours, subject.corners), finish=None)
    lamp = Light("sun", shift.new_tensor([-0.4, -0.5, -1]) @ camera.axes[0], shift.new_full((3,), 0.7), shadows=False)
    picture = to_image(render(Scene((body,), (lamp,), shift.new_full((3,), 0.2), shift.new_ones(3, 1, 1)), camera))

    start, end = (camera.project(points.T) for points in (subject.vertices, subject.vertices + shift))
    faces = rasterise(start, subject.corners, camera.lens).face[0, ::ARROW_SPACING, ::ARROW_SPACING]
    shown = subject.corners[0, faces[faces >= 0].long()].unique()
    tails, heads = (ends[0, :2, shown] / ends[0, 2, shown] for ends in (start, end))
    if len(shown):
        heads = tails + (heads - tails) * (LONGEST_ARROW / ((heads - tails).norm(dim=0).max() + 1e-12))
    pen = ImageDraw.Draw(picture)
    for line in torch.cat([tails, heads]).T.tolist():
        pen.line(line, (30, 50, 110))
    sheet = Image.new("RGB", (picture.width, picture.height + BAR_HEIGHT), "white")
    sheet.paste(picture)
    colour_bar(sheet, "Vertex flow, in the mesh's units", upper * unit_length)
    sheet.save(path)


def _draw_box(panel: Image.Image, entry: dict[str, Any]) -> None:
    x, y, width, height = (value * side for value, side in zip(entry["box"], panel.size * 2, strict=True))
    pen, left, top = ImageDraw.Draw(panel), x - abs(width) / 2, y - abs(height) / 2
    pen.rectangle((left, top, left + abs(width), top + abs(height)), outline=BOX, width=2)
    pen.text((left + 4, top + 2), entry["label"], BOX, ImageFont.load_default(14))
