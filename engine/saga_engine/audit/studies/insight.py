"""How the attacks work: over repeated passes, by frequency, in the latent space, and step by step."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.audit import estimates, pictures, plots
from saga_engine.audit.bench import BATCH, Bench, slices
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.protocol import evenly
from saga_engine.audit.studies.low_pass import template_basis
from saga_engine.audit.studies.sample import Sample
from saga_engine.errors import InputError
from saga_engine.geometry.spectrum import coefficients
from saga_engine.render.figure import Panel

PASSES = (1, 2, 3, 5, 10)
MAX_CLEAN_POINTS, MAX_PERPLEXITY = 1000, 30
FRAMES, BANDS = 4, 32


def stability(bench: Bench, sample: Sample) -> Section:
    def repeated(count: int, shapes: Tensor) -> Tensor:
        for _ in range(count):
            shapes = bench.victim.model(shapes)
        return shapes

    def row(shapes: Array) -> dict[str, Cell]:
        found = {count: bench.judge(sample.pairs, shapes, partial(repeated, count))["targeted"] for count in PASSES}
        return {f"Pass {count}": estimates.rate(targeted, sample.pairs.source) for count, targeted in found.items()}

    inputs = {run.name: run.adversarial for run in sample.runs} | {
        "The target itself": bench.poses[sample.pairs.target]
    }
    return Section(
        "Stability",
        "The victim is given its own output again and again. If the target's label stays, more passes are no defence.",
        [Table("Targeted success", {name: row(shapes) for name, shapes in inputs.items()})],
    )


def spectrum(bench: Bench, sample: Sample) -> Section:
    basis, sources = template_basis(bench.victim, bench.device), bench.poses[sample.pairs.source]
    shifts = {run.name: (run.adversarial - sources)[~run.values["failed"]] for run in sample.runs}
    shifts["target minus source"] = bench.poses[sample.pairs.target] - sources
    lines, edges = {}, np.unique(np.geomspace(1, basis.shape[1] + 1, BANDS + 1).round().astype(int))
    for name, shift in shifts.items():
        if len(shift):
            parts = [coefficients(basis, part).norm(dim=2) for part in bench.tensor(shift).split(BATCH)]
            sizes = torch.cat(parts).mean(0).cpu().numpy()
            lines[name] = (edges[:-1] + edges[1:] - 1) / 2, np.add.reduceat(sizes, edges[:-1] - 1) / np.diff(edges)
    caption = "The mean size of the shift's spectral coefficients, in bands of frequencies."
    return Section(
        "The spectrum of the perturbation",
        "In the template's Laplace-Beltrami basis, over the pairs that gave a shape.",
        [plots.curves(caption, lines, "Frequency", "Coefficient", xscale="log", yscale="log")],
    )


@torch.no_grad()
def latent(bench: Bench, sample: Sample) -> Section:
    from sklearn.manifold import TSNE

    title, run, labels = "The latent space", sample.stealth, bench.dataset.labels
    clean = evenly(bench.places_in("test"), MAX_CLEAN_POINTS)
    shapes = np.concatenate([bench.poses[clean], run.adversarial])
    try:
        parts = [bench.victim.model.encode(bench.tensor(shapes[part])) for part in slices(len(shapes), BATCH)]
    except InputError:
        return Section(title, "The victim has no `encode` method, and does not return its code.", [])
    codes = torch.cat(parts).cpu().numpy()
    finite = np.isfinite(codes).all(1)
    classes = np.concatenate([labels[clean], labels[run.pairs.target]])[finite]
    attacked = (np.arange(len(shapes)) >= len(clean))[finite]
    perplexity = min(MAX_PERPLEXITY, (finite.sum() - 1) / 3)
    points = TSNE(perplexity=perplexity, init="random", random_state=bench.plan.seed).fit_transform(codes[finite])

    def draw(axes: Any) -> None:
        colours = {"cmap": "tab20", "vmin": -0.5, "vmax": 19.5}
        shade = (2 * classes + classes // 10) % 20
        axes.scatter(*points[~attacked].T, c=shade[~attacked], s=14, alpha=0.5, linewidths=0, **colours)
        axes.scatter(*points[attacked].T, c=shade[attacked], s=30, marker="x", **colours)
        for label in np.unique(classes[~attacked]):
            centre = np.median(points[~attacked & (classes == label)], axis=0)
            name = bench.dataset.class_names[label]
            axes.annotate(name, centre, (0, 12), textcoords="offset points", ha="center", parse_math=False)
        axes.set_axis_off()

    data = {"points": points.tolist(), "adversarial": attacked.tolist()}
    data["class"] = [bench.dataset.class_names[label] for label in classes]
    return Section(
        title,
        "A t-SNE map of the victim's codes. A cross among dots of its own colour has fooled the encoder."
        + ("" if finite.all() else f" {(~finite).sum():,} codes were not finite, and have no place on it."),
        [plots.plot("Dots: clean shapes, by class. Crosses: stealth's shapes, by their target's class.", draw, data)],
    )


@torch.no_grad()
def evolution(bench: Bench, sample: Sample) -> Section:
    blocks = []
    for run in sample.runs:
        pair = estimates.worst_if_lost(run.values["source_distortion"]).argsort()[(len(run.pairs) - 1) // 2]
        if run.values["failed"][pair]:
            continue
        source, target = (bench.poses[places[pair]][None] for places in (run.pairs.source, run.pairs.target))
        pairs = Pairs(source, target, bench.dataset.mesh.faces)
        steps = attack_pairs(PRESETS[run.name], bench.victim, pairs, bench.device, bench.progress, True).evolution
        assert steps is not None
        steps = steps[np.isfinite(steps).all((1, 2))]
        steps = steps[np.unique(np.linspace(0, len(steps) - 1, FRAMES).round().astype(int))]
        titles = ["Source", *["On the way"] * (len(steps) - 2), "Result"][: len(steps)]
        changes = [pictures.curvature_change(bench, source[0], step) for step in steps]
        outputs = bench.victim.model(bench.tensor(steps)).cpu().numpy()
        rows = [
            [Panel(*parts) for parts in zip(titles, steps, changes, strict=True)],
            [Panel("Its reconstruction", output) for output in outputs],
        ]
        blocks.append(pictures.draw(bench, f"The {run.name} attack.", rows, "Change of mean curvature"))
    return Section(
        "The attack's evolution",
        "The pair of median distortion. The solvers first fool the victim, and then hide the change.",
        [*blocks],
    )
