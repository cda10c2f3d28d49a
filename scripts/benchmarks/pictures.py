"""Draw the manual's comparisons of the paper's attack with the stealth attack, on pairs drawn at random.

usage: python -m benchmarks.pictures
"""

from pathlib import Path

import torch
from PIL import Image

from benchmarks.cases import draw_pairs, load_dataset, named_victim
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.render.figure import Panel, draw_figure

IMAGES = Path(__file__).parents[2] / "docs" / "images"
PAIRS, SEED = 4, 2027


def draw(name: str, victim_name: str, preset: str, path: Path) -> None:
    """Left, the source and what each attack makes of it. Right, what the victim returns for each, and the target."""
    dataset = load_dataset(name)
    victim, pairs = named_victim(victim_name, dataset), Pairs(*draw_pairs(dataset, PAIRS, SEED)[:2], dataset.mesh.faces)
    results = {one: attack_pairs(PRESETS[one], victim, pairs, torch.device("cpu")) for one in (preset, "stealth")}
    rows = [
        [Panel("Source", pairs.sources[pair])]
        + [Panel(title, one.adversarial[pair]) for title, one in results.items()]
        + [
            Panel(f"{title} decoded, {min(one.measures['progress'][pair], 1):.0%}", one.reconstruction[pair])
            for title, one in results.items()
        ]
        + [Panel("Target", pairs.targets[pair])]
        for pair in range(PAIRS)
    ]
    draw_figure(path, rows, pairs.faces, "", 1)
    Image.open(path).quantize(256).save(path, optimize=True)


def main() -> None:
    for name, preset in (("heads", "paper-faces"), ("bodies", "paper-animals")):
        draw(name, name, preset, IMAGES / f"stealth-{name}.png")
        draw(name, "all-coordinates", preset, IMAGES / f"stealth-{name}-all-coordinates.png")


if __name__ == "__main__":
    main()
