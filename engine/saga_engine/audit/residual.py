"""The residual check: an input that is far from its own reconstruction is suspect."""

import math
from dataclasses import dataclass

import numpy as np

from saga_engine.arrays import Array
from saga_engine.audit import estimates, plots
from saga_engine.audit.bench import Bench, Run
from saga_engine.audit.findings import Cell, Section, Table

FALSE_ALARMS = 0.05
# With fewer shapes, even their largest residual is passed more often than that.
ENOUGH_TO_CALIBRATE = 19


@dataclass(frozen=True)
class ResidualCheck:
    """`threshold` comes from `calibrated_on` clean shapes. `clean` has the residuals of other clean shapes."""

    threshold: float
    calibrated_on: int
    clean: Array

    @classmethod
    def calibrate(cls, bench: Bench) -> "ResidualCheck":
        known, tested = bench.places_in("val"), bench.places_in("test")
        if len(known) < ENOUGH_TO_CALIBRATE:
            known, tested = np.concatenate([known, tested[1::2]]), tested[::2]
        calibration, clean = (
            estimates.worst_if_lost(bench.clean_results(places, bench.victim.model)[1]) for places in (known, tested)
        )
        return cls(conformal_threshold(calibration), len(known), clean)

    def flags(self, run: Run) -> Array:
        return ~(run.values["residual"] <= self.threshold)

    def roc(self, run: Run) -> tuple[Array, Array]:
        """The shares of clean and of adversarial shapes that are flagged, as the threshold falls."""
        from scipy.stats import rankdata
        from sklearn.metrics import roc_curve

        scores = np.concatenate([self.clean, estimates.worst_if_lost(run.values["residual"])])
        alarms, caught, _ = roc_curve(np.arange(len(scores)) >= len(self.clean), rankdata(scores))
        return alarms, caught

    def row(self, run: Run) -> dict[str, Cell]:
        from sklearn.metrics import auc

        flags = self.flags(run)
        return {
            "Flagged": estimates.rate(flags, run.pairs.source),
            "Succeeds and is not flagged": estimates.rate(run.values["targeted"] & ~flags, run.pairs.source),
            "Area under the ROC curve": float(auc(*self.roc(run))),
        }

    @property
    def false_alarms(self) -> estimates.Estimate:
        return estimates.rate(~(self.clean <= self.threshold))

    def section(self, runs: list[Run]) -> Section:
        rows: dict[str, dict[str, Cell]] = {"Clean shapes": {"Flagged": self.false_alarms}}
        lines = {run.name: self.roc(run) for run in runs}
        return Section(
            "The residual check",
            "An input is flagged if its root mean square distance from its own reconstruction is above "
            f"{self.threshold:.3g}. That was set on {self.calibrated_on:,} held-out clean shapes for at most "
            f"{max(FALSE_ALARMS, 1 / (self.calibrated_on + 1)):.0%} false alarms, and is tested on "
            f"{len(self.clean):,} others. These attacks do not know of it; the residual study has one that does.",
            [
                Table("At the threshold", rows | {run.name: self.row(run) for run in runs}),
                plots.curves("The ROC curve.", lines, "Share of clean shapes flagged", "Share of attacks flagged"),
            ],
        )


def conformal_threshold(residuals: Array) -> float:
    """The least of them that a new clean shape passes with a chance of at most `FALSE_ALARMS`, or else the largest."""
    rank = math.ceil((len(residuals) + 1) * (1 - FALSE_ALARMS))
    return float(np.sort(residuals)[min(rank, len(residuals)) - 1])
