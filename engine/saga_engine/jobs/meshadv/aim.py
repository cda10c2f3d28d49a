"""What the user wants the model to see, and whether it saw the right thing to begin with."""

import math
from typing import Any

import torch
from torch import Tensor

from saga_engine.errors import InputError
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.meshadv.goals import Hide, Relabel
from saga_engine.meshadv.places import Silhouettes
from saga_engine.models.vision.labels import find_label, short_name
from saga_engine.models.vision.victim import Detections, ImageVictim, Outputs
from saga_engine.render.camera import Camera
from saga_engine.render.scene import Scene

SURE = 0.5
ITSELF, ALL = "itself", "all"


class Aim:
    """Resolves the request's labels at once, so that a typo costs no render.

    The methods take the model's outputs for the `clean` picture of the `scene`, from the first of the `cameras`.
    """

    def __init__(self, request: MeshAdvRequest, victim: ImageVictim) -> None:
        self.victim, self._threshold, self._hides_all = victim, request.threshold, request.hide == ALL
        if victim.is_detector and request.target is not None:
            raise InputError(f"{victim.name} is a detector: --target is for classifiers; use --hide, or none")
        if not victim.is_detector and request.hide is not None:
            raise InputError(f"{victim.name} is a classifier: --hide is for detectors; use --target, or none for any")
        hidden = None if request.hide in (ITSELF, ALL) else request.hide
        self._target, self._label, self._hidden = (
            None if text is None else find_label(victim.labels, text, flag)
            for text, flag in ((request.target, "--target"), (request.label, "--label"), (hidden, "--hide"))
        )

    def recognition(self, clean: Outputs, scene: Scene, cameras: Camera) -> float:
        """Above zero if the model sees what it should, or else is sure of what it sees."""
        if isinstance(clean, Detections):
            scores = clean.scores[0]
            if self._label is not None:
                scores = scores[:, self._label] * self._silhouettes(scene, cameras).under(clean.boxes[0])
                return float(scores.max()) - self._threshold
            return -float(self._hiding(clean, scene, cameras).margin(clean))
        if self._label is not None:
            return float(Relabel(self._label, targeted=True).margin(clean))
        return float(clean.log_softmax(1).max()) - math.log(SURE)

    def warning(self, clean: Outputs, scene: Scene, cameras: Camera) -> str | None:
        if self.recognition(clean, scene, cameras) > 0:
            return None
        expected = "" if self._label is None else f" as {self._name(self._label)}"
        return f"The model does not recognise the clean mesh{expected}: {self._guess(clean)}."

    def goal(self, clean: Outputs, scene: Scene, cameras: Camera) -> Relabel | Hide:
        """Refuses where there is nothing to attack."""
        if isinstance(clean, Detections):
            goal = self._hiding(clean, scene, cameras)
            if goal.margin(clean) >= 0:
                wanted = "object on the mesh" if self._hidden is None else self._name(self._hidden)
                raise InputError(
                    f"the model finds no {wanted} in the clean picture ({self._guess(clean)}), "
                    "so there is nothing to hide"
                )
            return goal
        if self._target is not None:
            return Relabel(self._target, targeted=True)
        if self._label is not None and (warning := self.warning(clean, scene, cameras)):
            raise InputError(f"{warning} There is nothing to attack without --target")
        return Relabel(int(clean.argmax()), targeted=False)

    def describe(self, goal: Relabel | Hide) -> str:
        if isinstance(goal, Relabel):
            return ("be seen as " if goal.targeted else "not be seen as ") + self._name(goal.label)
        if self._hidden is not None:
            return f"hide every {self._name(self._hidden)}"
        return "hide all objects" if self._hides_all else "hide the mesh"

    def seen(self, outputs: Outputs, picture: Tensor) -> list[dict[str, Any]]:
        """The top labels or the detections, whose boxes are in shares of the whole picture."""
        if isinstance(outputs, Detections):
            outputs = outputs._replace(boxes=self.victim.preprocessing.in_picture(outputs.boxes, *picture.shape[2:]))
        return self.victim.describe(outputs, self._threshold)

    def _hiding(self, clean: Detections, scene: Scene, cameras: Camera) -> Hide:
        classes = clean.scores.new_full((len(self.victim.labels),), self._hides_all, dtype=torch.bool)
        if self._hides_all:
            return Hide(classes, self._threshold)
        subject = self._silhouettes(scene, cameras)
        if self._hidden is None:
            return Hide(classes, self._threshold, subject)
        classes[self._hidden] = True
        found = clean.boxes[0, clean.scores[0, :, self._hidden] >= self._threshold]
        return Hide(classes, self._threshold, subject if subject.under(found).any() else None, found)

    def _silhouettes(self, scene: Scene, cameras: Camera) -> Silhouettes:
        return Silhouettes.of(scene, cameras, self.victim.preprocessing)

    def _guess(self, clean: Outputs) -> str:
        seen = self.victim.describe(clean, self._threshold)
        if isinstance(clean, Detections):
            return "it finds " + (", ".join(sorted({entry["label"] for entry in seen})) or "nothing")
        return f"its best guess is {seen[0]['label']}, at {seen[0]['score']:.0%}"

    def _name(self, label: int) -> str:
        return short_name(self.victim.labels[label])
