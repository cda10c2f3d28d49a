"""What every part of an audit works with: the data, the victim, the classifier, and a way to run and judge attacks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.paper import PaperSettings
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.rivals import Rival
from saga_engine.attacks.run import Pairs
from saga_engine.attacks.verdict import LABELS
from saga_engine.audit import estimates
from saga_engine.audit.estimates import Estimate
from saga_engine.audit.protocol import Choice, PairList, evenly
from saga_engine.audit.tasks import Method, Subject, Task, joined
from saga_engine.geometry.cleaning import CleanMesh, clean_mesh
from saga_engine.geometry.measures import rms_distance
from saga_engine.geometry.mesh import Dataset
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.judges.classifier import NO_LABEL, Classifier
from saga_engine.models.judges.detector import Detection, detect
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress
from saga_engine.runners import Runner

Network = Callable[[Tensor], Tensor]

TASK_PAIRS, RIVAL_TASK_PAIRS, BATCH = 64, 16, 32
KNOWN_CLASSES, NEW_CLASS = "known classes", "a new class"
DETECTORS_CLEAN_SHAPES, KNOWN_FOLDS = 400, 4
# The other attacks do not count crossings.
MEASURES = tuple(name for name in LABELS if name != "added_crossings")


@dataclass(frozen=True)
class Plan:
    """`classes` take part in the protocol; `unseen` ones have test shapes, but were never trained on."""

    classes: list[int]
    unseen: list[int]
    targets: Choice
    paper_preset: str
    study_sources: int
    training_steps: int | None
    seed: int

    @property
    def paper_settings(self) -> PaperSettings:
        settings = PRESETS[self.paper_preset]
        assert isinstance(settings, PaperSettings)
        return settings


@dataclass(frozen=True)
class Run:
    """An attack's shapes (P, n, 3), and under each name in `values` a measure or a judgement per pair."""

    name: str
    pairs: PairList
    adversarial: Array
    values: dict[str, Array]

    def rate(self, name: str) -> Estimate:
        return estimates.rate(self.values[name], self.pairs.source)

    def mean(self, name: str) -> Estimate:
        return estimates.mean(self.values[name], self.pairs.source)

    def take(self, chosen: Array) -> "Run":
        values = {name: column[chosen] for name, column in self.values.items()}
        return Run(self.name, self.pairs.take(chosen), self.adversarial[chosen], values)


@dataclass(frozen=True)
class Bench:
    """`device_name` is what a worker resolves for itself, and `device` what it means here.

    `others` are the user's further models, by name, to which attacks may transfer.
    """

    dataset: Dataset
    subject: Subject
    others: Mapping[str, Autoencoder]
    classifier: Classifier
    plan: Plan
    runner: Runner
    device_name: str
    device: torch.device
    progress: Progress

    @property
    def victim(self) -> Victim:
        return self.subject.on(self.device)

    @property
    def poses(self) -> Array:
        return self.dataset.mesh.poses

    @cached_property
    def template(self) -> Tensor:
        assert self.victim.template is not None
        return self.tensor(self.victim.template.vertices)

    @cached_property
    def mesh(self) -> CleanMesh:
        return clean_mesh(self.template[None], self.dataset.mesh.faces)

    def tensor(self, shapes: Array) -> Tensor:
        return torch.as_tensor(shapes, device=self.device)

    def places_in(self, split: str) -> Array:
        """The places of the protocol's classes' shapes in a split."""
        return np.flatnonzero((self.dataset.split == split) & np.isin(self.dataset.labels, self.plan.classes))

    def sample(self, run: Run) -> Run:
        """The pairs of a few sources of each class, on which the studies run."""
        sources, labels = np.unique(run.pairs.source), self.dataset.labels
        few = [evenly(sources[labels[sources] == label], self.plan.study_sources) for label in self.plan.classes]
        return run.take(np.isin(run.pairs.source, np.concatenate(few)))

    def attack(
        self, name: str, method: Method, pairs: PairList, subject: Subject | None = None, start: Array | None = None
    ) -> Run:
        """Attack the victim, or another `subject`. `start` holds shifts to go on from."""
        subject, size = subject or self.subject, RIVAL_TASK_PAIRS if isinstance(method, Rival) else TASK_PAIRS
        adversarial, parts, done = np.empty((len(pairs), *self.poses.shape[1:]), np.float32), [], 0

        def tasks() -> Iterator[Task]:
            for part in slices(len(pairs), size):
                sources, targets = self.poses[pairs.source[part]], self.poses[pairs.target[part]]
                chunk = Pairs(sources, targets, self.dataset.mesh.faces, None, None if start is None else start[part])
                yield Task(subject, method, chunk, self.device_name)

        def report(_: str, fraction: float) -> None:
            self.progress(f"Attacking: {name}", min(1, (done + fraction * min(size, len(pairs) - done)) / len(pairs)))

        for result in self.runner.results(tasks(), report):
            shapes = result.pop("adversarial")
            adversarial[done : done + len(shapes)] = shapes
            parts.append({key: result.get(key, np.full(len(shapes), np.nan)) for key in ("reached", *MEASURES)})
            done += len(shapes)
            report(name, 0)
        values = joined(parts)
        values |= self.judge(pairs, adversarial, subject.on(self.device).model)
        values["reached"] = (values["reached"] == 1) & ~values["failed"]
        values["adversarial_label"] = self.classifier.label(adversarial)
        values["keeps_label"] = values["adversarial_label"] == self.dataset.labels[pairs.source]
        values["passes_for_target"] = values["adversarial_label"] == self.dataset.labels[pairs.target]
        return Run(name, pairs, adversarial, values)

    @torch.no_grad()
    def judge(self, pairs: PairList, shapes: Array, network: Network) -> dict[str, Array]:
        """What the classifier makes of a network's outputs. One that is not finite has `failed`, and is no success."""
        labels = []
        for part in slices(len(shapes), BATCH):
            self.progress("Judging", part.start / len(shapes))
            inputs = self.tensor(shapes[part])
            finite = inputs.isfinite().flatten(1).all(1).cpu().numpy()
            labels.append(np.where(finite, self.classifier.label(network(inputs.nan_to_num(0, 0, 0))), NO_LABEL))
        label = np.concatenate(labels)
        return {
            "failed": label == NO_LABEL,
            "targeted": label == self.dataset.labels[pairs.target],
            "untargeted": (label != self.dataset.labels[pairs.source]) & (label != NO_LABEL),
            "reconstruction_label": label,
        }

    @torch.no_grad()
    def clean_results(self, places: Array, network: Network) -> tuple[Array, Array]:
        """For clean shapes: the label of each one's reconstruction, and its distance from that."""
        labels, residuals = [], []
        for part in slices(len(places), BATCH):
            output = network(shapes := self.tensor(self.poses[places[part]]))
            labels.append(self.classifier.label(output))
            residuals.append(rms_distance(output, shapes).cpu().numpy())
        return np.concatenate(labels), np.concatenate(residuals)

    def detect(self, run: Run) -> dict[str, Detection]:
        """A defender's detector knows the train split, and meets new sources. The paper's meets a new class."""
        sources, source = np.unique(run.pairs.source, return_inverse=True)
        labels, known = self.dataset.labels[sources], evenly(self.places_in("train"), DETECTORS_CLEAN_SHAPES)
        cases = {
            KNOWN_CLASSES: (np.concatenate([sources, known]), labels.argsort(kind="stable").argsort() % KNOWN_FOLDS),
            NEW_CLASS: (sources, labels),
        }

        def tested_on(case: str, clean: Array, groups: Array) -> Detection:
            def report(stage: str, fraction: float) -> None:
                self.progress(f"{stage}: {run.name}, {case}", fraction)

            shapes = self.poses[clean], run.adversarial
            return detect(*shapes, source, groups[source], self.plan.seed, self.device, report)

        return {case: tested_on(case, *parts) for case, parts in cases.items()}


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
