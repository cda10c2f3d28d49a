"""Draw the manual's comparisons of the paper's attack with the stealth attack, on pairs drawn at random.

usage: python -m benchmarks.pictures
"""

from pathlib import Path
from typing import Any

import torch
from PIL import Image

import saga_engine
from benchmarks.cases import draw_pairs, load_dataset
from saga_engine.geometry.measures import mean_curvature
from saga_engine.render.figure import Panel, draw_figure

IMAGES = Path(__file__).parents[2] / "docs" / "images"
PAIRS, SEED, MOST_DISTORTION = 3, 2027, 40.0


def draw(name: str, attacks: dict[str, dict[str, Any]], mapped: tuple[str, ...]) -> None:
    """Every attack in plain shading, and then the distortion of the `mapped` ones."""
    dataset = load_dataset(name)
    sources, targets = (dataset.mesh.moved(shapes) for shapes in draw_pairs(dataset, PAIRS, SEED)[:2])
    shapes = {"Source": sources.poses}
    for title, options in attacks.items():
        shapes[title] = (result := saga_engine.attack(sources, targets, victim=name, **options)).adversarial
        print(f"{name}, {title}: shares of the way", result.measures["progress"].round(2))
    shapes["Target"] = targets.poses
    curvature = {title: mean_curvature(torch.from_numpy(one), sources.faces).numpy() for title, one in shapes.items()}
    rows = [
        [Panel(title, one[pair]) for title, one in shapes.items()]
        + [Panel(title, shapes[title][pair], abs(curvature[title] - curvature["Source"])[pair]) for title in mapped]
        for pair in range(PAIRS)
    ]
    draw_figure(path := IMAGES / f"stealth-{name}.png", rows, sources.faces, "Curvature distortion", MOST_DISTORTION)
    Image.open(path).save(path, optimize=True)


def main() -> None:
    draw("heads", {"paper-faces": {"preset": "paper-faces"}, "stealth": {}}, ("paper-faces", "stealth"))
    draw(
        "bodies", {"paper-animals": {"preset": "paper-animals"}, "stealth": {}, "strength 0.75": {"strength": 0.75}}, ()
    )


if __name__ == "__main__":
    main()
