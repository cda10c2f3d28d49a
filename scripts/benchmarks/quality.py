"""The fast solver and the stealth attack against the plain loop on the same pairs, scored by libigl.

usage: python -m benchmarks.quality DATASET VICTIM [--opaque] [--preset paper-animals] [--pairs N] [--plain-pairs N]
VICTIM is any victim, or `all-coordinates` for an MLP that is trained so on the data set.
"""

import argparse
import time

import numpy as np
import torch
from rich.console import Console
from rich.table import Table

from benchmarks.cases import draw_pairs, load_dataset, named_victim
from benchmarks.plain_loop import PUBLISHED, plain_attack, plain_loss
from benchmarks.scoring import score
from saga_engine.arrays import Array
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.mesh import Dataset
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.models.opaque import OpaqueAutoencoder
from saga_engine.models.victim import Victim

CPU = torch.device("cpu")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("victim")
    parser.add_argument("--opaque", action="store_true", help="hide the victim's structure from the attacks")
    parser.add_argument("--preset", default="paper-faces", choices=PUBLISHED)
    parser.add_argument("--pairs", type=int, default=60, help="pairs for the stealth attack")
    parser.add_argument("--plain-pairs", type=int, default=6, help="how many of them the plain loop attacks too")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    dataset = load_dataset(options.dataset)
    victim = _victim(options.victim, dataset, options.opaque)
    sources, targets, wanted = draw_pairs(dataset, max(options.pairs, options.plain_pairs), options.seed)
    faces, few, published = dataset.mesh.faces, options.plain_pairs, PUBLISHED[options.preset]

    clean, aims = torch.from_numpy(sources[:few]), torch.from_numpy(targets[:few])
    basis = eigenbasis(clean[0], clean_mesh(clean, faces), published.frequencies)
    losses = [
        plain_loss(published, victim.model, *pair, torch.from_numpy(faces)) for pair in zip(clean, aims, strict=True)
    ]
    started = time.perf_counter()
    plain = torch.stack([plain_attack(published, loss, one, basis) for loss, one in zip(losses, clean, strict=True)])
    results = {"plain loop": (plain.numpy(), (time.perf_counter() - started) / few)}
    for preset, count in ((options.preset, few), ("stealth", len(sources))):
        started = time.perf_counter()
        shapes = attack_pairs(PRESETS[preset], victim, Pairs(sources[:count], targets[:count], faces), CPU).adversarial
        results[preset] = (shapes[:few], (seconds := (time.perf_counter() - started) / count))
    results["stealth, all pairs"] = (shapes, seconds)

    table = Table(title=f"{options.dataset}, victim {options.victim}{', opaque' * options.opaque}")
    for name, (shapes, seconds) in results.items():
        output = victim.model(torch.from_numpy(shapes)).numpy()
        scores = [score(*pair, faces) for pair in zip(sources, targets, shapes, output, strict=False)]
        row = {"pairs": len(shapes), **{key: np.mean([one[key] for one in scores]) for key in scores[0]}}
        row |= {"target_class": np.mean(_nearest_class(output, dataset) == wanted[: len(output)]), "seconds": seconds}
        for column in () if table.columns else ("attack", *row):
            table.add_column(column.replace("_", "\n"))
        table.add_row(name, *(f"{value:.3g}" for value in row.values()))
    Console(width=160).print(table)
    fast = torch.from_numpy(results[options.preset][0])
    ratios = [float(loss(ours) / loss(theirs)) for loss, ours, theirs in zip(losses, fast, plain, strict=True)]
    print(f"fast solver's loss over the plain loop's: {min(ratios):.3f} to {max(ratios):.3f}")


def _victim(name: str, dataset: Dataset, opaque: bool) -> Victim:
    """Without a template, so that both sides use the first source's basis."""
    model = named_victim(name, dataset).model
    return Victim(name, OpaqueAutoencoder(model, name) if opaque else model)


def _nearest_class(shapes: Array, dataset: Dataset) -> Array:
    queries, known = (torch.from_numpy(one - shapes.mean(0)).flatten(1) for one in (shapes, dataset.mesh.poses))
    return dataset.labels[torch.cdist(queries, known).argmin(1).numpy()]


if __name__ == "__main__":
    main()
