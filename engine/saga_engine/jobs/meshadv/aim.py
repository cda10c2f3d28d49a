"""What the user wants the model to see, and whether it saw the right thing to begin with."""

import math
from typing import Any

from torch import Tensor

from saga_engine.errors import InputError
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.meshadv.goals import Hide, Relabel
from saga_engine.models.vision.labels import find_label, short_name
from saga_engine.models.vision.victim import Detections, ImageVictim, Outputs

SURE = 0.5


class Aim:
    """Resolves the request's labels at once, so that a typo costs no render."""

    def __init__(self, request: MeshAdvRequest, victim: ImageVictim) -> None:
        self.victim, self._threshold = victim, request.threshold
        if victim.is_detector and (request.target is not None or request.label is not None):
            raise InputError(
                f"{victim.name} is a detector: name the class that must vanish with --hide, or none for all"
            )
        if not victim.is_detector and request.hide is not None:
            raise InputError(f"{victim.name} is a classifier: --hide is for detectors; use --target, or none for any")
        hidden = None if request.hide == "all" else request.hide
        self._target, self._label, self._hidden = (
            None if text is None else find_label(victim.labels, text, flag)
            for text, flag in ((request.target, "--target"), (request.label, "--label"), (hidden, "--hide"))
        )

    def recognition(self, clean: Outputs) -> float:
        """Above zero if the model sees in a clean picture what it should, or else is sure of what it sees."""
        if isinstance(clean, Detections):
            return -float(Hide(self._hidden, self._threshold).margin(clean))
        if self._label is not None:
            return float(Relabel(self._label, targeted=True).margin(clean))
        return float(clean.log_softmax(1).max()) - math.log(SURE)

    def warning(self, clean: Outputs) -> str | None:
        if self.recognition(clean) > 0:
            return None
        best = self.victim.describe(clean, self._threshold)[0]
        expected = "" if self._label is None else f" as {self._name(self._label)}"
        guess = f"its best guess is {best['label']}, at {best['score']:.0%}"
        return f"The model does not recognise the clean mesh{expected}: {guess}."

    def goal(self, clean: Outputs) -> Relabel | Hide:
        """Refuses where there is nothing to attack."""
        if isinstance(clean, Detections):
            if self.recognition(clean) <= 0:
                found = sorted({entry["label"] for entry in self.victim.describe(clean, self._threshold)})
                wanted = "object" if self._hidden is None else self._name(self._hidden)
                others = f" (it finds: {', '.join(found)})" if found else ""
                raise InputError(
                    f"the model finds no {wanted} in the clean picture{others}, so there is nothing to hide"
                )
            return Hide(self._hidden, self._threshold)
        if self._target is not None:
            return Relabel(self._target, targeted=True)
        if self._label is not None and (warning := self.warning(clean)):
            raise InputError(f"{warning} There is nothing to attack without --target")
        return Relabel(int(clean.argmax()), targeted=False)

    def describe(self, goal: Relabel | Hide) -> str:
        if isinstance(goal, Hide):
            return "hide " + ("all objects" if goal.label is None else self._name(goal.label))
        return ("be seen as " if goal.targeted else "not be seen as ") + self._name(goal.label)

    def seen(self, outputs: Outputs, picture: Tensor) -> list[dict[str, Any]]:
        """The top labels or the detections, whose boxes are in shares of the whole picture."""
        entries, preprocessing = self.victim.describe(outputs, self._threshold), self.victim.preprocessing
        height, width = preprocessing.resized_shape(*picture.shape[2:])
        top, left, rows, columns = preprocessing.window(*picture.shape[2:])
        for entry in entries:
            if "box" in entry:
                x, y, across, down = (
                    value * side for value, side in zip(entry["box"], (columns, rows) * 2, strict=True)
                )
                entry["box"] = [(left + x) / width, (top + y) / height, across / width, down / height]
        return entries

    def _name(self, label: int) -> str:
        return short_name(self.victim.labels[label])
