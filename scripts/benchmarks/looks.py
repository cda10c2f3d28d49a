"""How much each attack's result looks like its source, as judged by an image model that neither attack uses.

usage: python -m benchmarks.looks DATASET VICTIM [--preset paper-animals] [--pairs N] [--up y] [--strength S ...]
VICTIM is any victim, or `all-coordinates` for an MLP that is trained so on the data set. It needs the `vision` extra.
"""

import argparse

import numpy as np
import torch
from rich.console import Console
from rich.table import Table
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from torch import Tensor, nn
from transformers import AutoModel

from benchmarks.cases import draw_pairs, load_dataset, named_victim
from saga_engine.arrays import Array
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.attacks.stealth import StealthSettings
from saga_engine.render.camera import Lens
from saga_engine.render.figure import shaded, view_rotation

JUDGE, PIXELS, GREY, CONTRAST = "facebook/dinov2-small", 224, 0.45, 0.225
TURNS, MARGIN = (-55.0, -10.0, 28.0), 1.25
PRINCIPAL_COORDINATES = 30
INPUT_COLUMNS = ("from source", "nearer than paper's", "nearer source than target")
DECODED_COLUMNS = ("decoded, from target", "decoded, target's class")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("victim")
    parser.add_argument("--preset", default="paper-faces", choices=("paper-faces", "paper-animals"))
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--up", default="z", choices=("y", "z"))
    parser.add_argument("--strength", type=float, nargs="*", default=[], help="strengths to try besides the default")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    dataset, judge = load_dataset(options.dataset), AutoModel.from_pretrained(JUDGE).eval()
    victim = named_victim(options.victim, dataset)
    source_shapes, target_shapes, wanted = draw_pairs(dataset, options.pairs, options.seed)
    pairs, trained = Pairs(source_shapes, target_shapes, dataset.mesh.faces), dataset.split == "train"
    classifier = make_pipeline(PCA(PRINCIPAL_COORDINATES, whiten=True, random_state=0), RidgeClassifier())
    classifier.fit(dataset.mesh.poses[trained].reshape(trained.sum(), -1), dataset.labels[trained])
    attacks = {name: PRESETS[name] for name in (options.preset, "stealth")}
    attacks |= {f"strength {one:g}": StealthSettings(strength=one) for one in options.strength}

    sources, targets = (_looks(judge, shapes, pairs, options.up) for shapes in (pairs.sources, pairs.targets))
    title = (
        f"{options.dataset}, victim {options.victim}: targets are {_apart(sources, targets).mean():.2f} from sources"
    )
    table, from_source = Table("attack", "way", *INPUT_COLUMNS, *DECODED_COLUMNS, title=title), {}
    for name, settings in attacks.items():
        result = attack_pairs(settings, victim, pairs, torch.device("cpu"))
        given, decoded = (_looks(judge, one, pairs, options.up) for one in (result.adversarial, result.reconstruction))
        from_source[name] = apart = _apart(given, sources)
        counts = [f"{(apart < other).sum()}" for other in (from_source[options.preset], _apart(given, targets))]
        way, left = result.measures["progress"].mean(), _apart(decoded, targets).mean()
        hits = (classifier.predict(result.reconstruction.reshape(options.pairs, -1)) == wanted).sum()
        table.add_row(name, f"{way:.0%}", f"{apart.mean():.2f}", *counts, f"{left:.2f}", f"{hits}")
    Console(width=160).print(table)


def _looks(judge: nn.Module, shapes: Array, pairs: Pairs, up: str) -> Tensor:
    """The judge's unit features (P, views, width) of plain pictures, each centred and at its source's scale."""
    corners = torch.from_numpy(np.ascontiguousarray(pairs.faces.T, np.int64))
    lens, features = Lens(2 * PIXELS, 2 * PIXELS, 1.0, orthographic=True, near=-torch.inf), []
    for shape, source in zip(shapes, pairs.sources, strict=True):
        size = MARGIN * float(np.ptp(source, axis=0).max())
        views = [view_rotation(up, turn) @ torch.from_numpy(shape.T) / size for turn in TURNS]
        pictures = [shaded(v - (v.amin(1) + v.amax(1))[:, None] / 2, corners, None, 1, lens).reduce(2) for v in views]
        pixels = torch.from_numpy(np.stack([np.asarray(one) for one in pictures])).permute(0, 3, 1, 2) / 255
        features.append(judge(pixel_values=(pixels - GREY) / CONTRAST).last_hidden_state[:, 0])
    return nn.functional.normalize(torch.stack(features), dim=2)


def _apart(first: Tensor, second: Tensor) -> Array:
    """A hundred times the cosine distance, averaged over the views: (P,)."""
    return 100 * (1 - (first * second).sum(2)).mean(1).numpy()


if __name__ == "__main__":
    main()
