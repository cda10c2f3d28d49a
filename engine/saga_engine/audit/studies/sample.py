"""What a study starts from."""

from dataclasses import dataclass

from saga_engine.audit.bench import Run
from saga_engine.audit.protocol import PairList
from saga_engine.audit.residual import ResidualCheck


@dataclass(frozen=True)
class Sample:
    """The two main attacks on the pairs of a few sources per class."""

    stealth: Run
    paper: Run
    check: ResidualCheck

    @property
    def pairs(self) -> PairList:
        return self.stealth.pairs

    @property
    def runs(self) -> list[Run]:
        return [self.stealth, self.paper]
