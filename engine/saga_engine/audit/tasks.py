"""An attack on a few pairs: the unit that is saved, resumed, and sent to a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.attacks.presets import Settings
from saga_engine.attacks.rivals import Rival, attack_with_rival
from saga_engine.attacks.run import Pairs, attack_pairs
from saga_engine.cache import Recent, fingerprint
from saga_engine.code_digest import engine_digest
from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.models.gradient_check import check_gradients
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress, silent

Method = Settings | Rival

# An attack keeps its preparations for as long as it is given the same victim object.
_victims: Recent[Victim] = Recent(6)


@dataclass(frozen=True)
class Subject:
    """A victim that any process can `build`. `key` changes whenever the victim does."""

    key: str
    build: Callable[[torch.device], Victim]

    def on(self, device: torch.device) -> Victim:
        return _victims.get((self.key, device), lambda: self.build(device))


@dataclass(frozen=True)
class Task:
    subject: Subject
    method: Method
    pairs: Pairs
    device: str

    @property
    def key(self) -> str:
        return fingerprint(engine_digest(), self.subject.key, self.method, *vars(self.pairs).values())

    def __len__(self) -> int:
        return len(self.pairs.sources)

    def run(self, progress: Progress = silent) -> dict[str, Array]:
        """`adversarial`, and a value per pair for each measure."""
        device = choose_device(self.device)
        victim, count = self.subject.on(device), len(self.pairs.sources)
        try:
            if isinstance(self.method, Rival):
                return attack_with_rival(self.method, victim, self.pairs, device, progress)
            result = attack_pairs(self.method, victim, self.pairs, device, progress)
            return {"adversarial": result.adversarial, **result.measures}
        except (torch.linalg.LinAlgError, InputError) as error:  # type: ignore[attr-defined, unused-ignore]
            if isinstance(error, InputError) and self._works_at_first_target(victim, device):
                raise
            if count == 1:
                return {"adversarial": np.full_like(self.pairs.sources, np.nan)}
        # A pair that breaks a solver or the victim must not take the rest of its batch with it.
        return joined([self._only(pair).run(progress) for pair in range(count)])

    def _works_at_first_target(self, victim: Victim, device: torch.device) -> bool:
        """An attack refuses a victim that does not, though it may work on all other shapes."""
        try:
            with torch.no_grad():
                check_gradients(victim.model, torch.as_tensor(self.pairs.targets[0], device=device), victim.name)
        except InputError:
            return False
        return True

    def _only(self, pair: int) -> "Task":
        parts = {name: getattr(self.pairs, name) for name in ("sources", "targets", "start")}
        one = {name: shapes[pair : pair + 1] for name, shapes in parts.items() if shapes is not None}
        return replace(self, pairs=replace(self.pairs, **one))


def joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    """The parts' arrays end to end. Where a part lacks a measure, it is NaN."""
    sizes = [len(next(iter(part.values()))) for part in parts]
    return {
        name: np.concatenate([part.get(name, np.full(size, np.nan)) for part, size in zip(parts, sizes, strict=True)])
        for name in dict.fromkeys(name for part in parts for name in part)
    }
