"""Draw the manual's comparison of the paper's attack with the stealth attack, on pairs drawn at random.

usage: python -m benchmarks.pictures
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

import saga_engine
from benchmarks.cases import draw_pairs, load_dataset
from saga_engine.geometry.measures import mean_curvature
from saga_engine.render.figure import Panel, draw_figure

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "stealth.png"
CASES = (("heads", "paper-faces", 2, 40.0), ("bodies", "paper-animals", 1, 15.0))


def main() -> None:
    parts = []
    for name, preset, count, upper in CASES:
        dataset = load_dataset(name)
        sources, targets = (dataset.mesh.moved(shapes) for shapes in draw_pairs(dataset, count, 2027)[:2])
        rows = [[Panel("Source", source)] for source in sources.poses]
        for attack in (preset, "stealth"):
            shapes = saga_engine.attack(sources, targets, victim=name, preset=attack).adversarial
            before, after = (mean_curvature(torch.from_numpy(one), sources.faces) for one in (sources.poses, shapes))
            for row, shape, values in zip(rows, shapes, (after - before).abs().numpy(), strict=True):
                row.append(Panel(attack, shape, values))
        for row, target in zip(rows, targets.poses, strict=True):
            row.append(Panel("Target", target))
        draw_figure(PICTURE, rows, sources.faces, "Curvature distortion", upper)
        with Image.open(PICTURE) as part:
            parts.append(np.asarray(part.convert("RGB").resize((1000, 1000 * part.height // part.width))))
    Image.fromarray(np.concatenate(parts)).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
