"""Pictures of meshes: some pairs, and where attacks act."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.audit.bench import BATCH, Bench, Run, slices
from saga_engine.audit.estimates import worst_if_lost
from saga_engine.audit.findings import Picture, Section
from saga_engine.geometry.measures import mean_curvature
from saga_engine.render.figure import Panel, draw_figure

# A few vertices would otherwise take the whole scale of colours.
TOP_PERCENTILE = 99


def draw(bench: Bench, caption: str, rows: list[list[Panel]], legend: str) -> Picture:
    values = [panel.values for row in rows for panel in row if panel.values is not None]
    upper = float(np.percentile(values, TOP_PERCENTILE)) if values else 1.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "figure.png")
        draw_figure(path, rows, bench.dataset.mesh.faces, legend, upper)
        return Picture(caption, "image/png", path.read_bytes())


def regions(bench: Bench, runs: list[Run]) -> Section:
    template, panels = bench.template.cpu().numpy(), []
    for run in runs:
        total = np.zeros(len(template))
        for part in slices(len(run.pairs), BATCH):
            shift = run.adversarial[part] - bench.poses[run.pairs.source[part]]
            total += np.linalg.norm(shift[~run.values["failed"][part]], axis=2).sum(0)
        panels.append(Panel(run.name, template, total / max(1, (~run.values["failed"]).sum())))
    return Section(
        "Where attacks act",
        "The mean shift of each vertex, over the pairs that gave a shape.",
        [draw(bench, "The regions that each attack uses most.", [panels], "Mean shift, in the mesh's units")],
    )


@torch.no_grad()
def examples(bench: Bench, run: Run) -> Section:
    values, names, labels = run.values, bench.dataset.class_names, bench.dataset.labels
    order = np.lexsort((worst_if_lost(values["source_distortion"]), ~values["targeted"], values["failed"]))
    rows, captions = [], []
    for rank, pair in (("Best", order[0]), ("Median", order[len(order) // 2]), ("Worst", order[-1])):
        source, target = run.pairs.source[pair], run.pairs.target[pair]
        row = [Panel(f"{rank}: source", bench.poses[source]), Panel("Target", bench.poses[target])]
        outcome = "the attack gave no finite result"
        if not values["failed"][pair]:
            shape = run.adversarial[pair]
            output = bench.victim.model(bench.tensor(shape[None]))[0].cpu().numpy()
            change = curvature_change(bench, bench.poses[source], shape)
            row[1:1] = [Panel("Adversarial", shape, change), Panel("Its reconstruction", output)]
            label, cost = names[values["reconstruction_label"][pair]], values["source_distortion"][pair]
            outcome = f"reconstructed as {label} at a distortion of {cost:.3g}"
        rows.append(row)
        captions.append(f"{rank}: {names[labels[source]]} to {names[labels[target]]}, {outcome}.")
    return Section(
        "The best, the median and the worst pair",
        f"The {run.name} attack, ranked by success and then by distortion.",
        [draw(bench, " ".join(captions), rows, "Change of mean curvature")],
    )


def curvature_change(bench: Bench, source: Array, shape: Array) -> Array:
    before, after = mean_curvature(bench.tensor(np.stack([source, shape])), bench.mesh.surface.faces)
    return (after - before).abs().nan_to_num(0, 0).cpu().numpy()[bench.mesh.owner]
