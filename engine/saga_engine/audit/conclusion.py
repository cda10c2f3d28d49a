"""The verdict, in plain words."""

from dataclasses import dataclass

import numpy as np

from saga_engine.audit import estimates
from saga_engine.audit.bench import Run
from saga_engine.audit.estimates import Estimate, percent
from saga_engine.audit.residual import ResidualCheck
from saga_engine.audit.sections import detector_accuracy
from saga_engine.models.judges.detector import Detection

WEAK_JUDGE = 0.9
GRADES = ((0.8, "is easily fooled"), (0.3, "is often fooled"), (0.05, "is sometimes fooled"))


@dataclass(frozen=True)
class Conclusion:
    """`passed` is None without a threshold."""

    headline: str
    sentences: list[str]
    exposed: Estimate
    passed: bool | None


def conclude(
    runs: list[Run],
    classifier: Estimate,
    detectors: dict[str, Detection],
    check: ResidualCheck,
    max_success: float | None,
) -> Conclusion:
    """The `detectors` are the first run's. `classifier` is its accuracy on the reconstructions of clean shapes."""
    run, paper = runs
    values, count = run.values, len(run.pairs)
    # Neither a weak classifier, nor one attack that falls short, nor a broken one may let a victim pass.
    fooled = np.any([one.values[name] for one in runs for name in ("targeted", "reached")], axis=0)
    lost = values["failed"] | paper.values["failed"]
    exposed, failed = estimates.rate(fooled | lost, run.pairs.source), int(lost.sum())
    grade = next((words for least, words in GRADES if fooled.mean() >= least), None)
    headline = f"The victim {grade or ('could not be audited in full' if failed else 'withstood these attacks')}."
    sentences = [
        f"The {run.name} attack made it reconstruct a shape of the class that the attacker chose in "
        f"{_in_words(run.rate('targeted'))} of {count:,} pairs. "
        f"By distance alone, {percent(values['reached'].mean())} reached their target. "
        f"The published attack, {paper.name}, got the chosen class in {percent(paper.values['targeted'].mean())}.",
        f"The {run.name} attack's input itself still passed for its own class in "
        f"{percent(values['keeps_label'].mean())} of the pairs, and for the target's in "
        f"{percent(values['passes_for_target'].mean())}.",
        _of_best_detector(run, detectors),
        f"Comparing each input with its reconstruction flags {percent(check.flags(run).mean())} of these attacks, and "
        f"{percent(check.false_alarms.value)} of clean shapes. They made no effort to evade that check.",
    ]
    if (classifier.value or 0) < WEAK_JUDGE:
        sentences.append(
            f"Trust the distances more than the labels: the classifier names only {percent(classifier.value)} of the "
            "reconstructions of clean shapes correctly."
        )
    if failed:
        sentences.append(f"{failed:,} of the pairs gave no finite result. That is no sign of robustness.")
    passed = None if max_success is None else (exposed.value or 0) <= max_success
    if passed is not None:
        sentences.append(
            f"Threshold {'met' if passed else 'not met'}: in {_in_words(exposed)} of the pairs an attack succeeded by "
            f"label or by distance, or gave no result. The limit is {percent(max_success)}."
        )
    return Conclusion(headline, sentences, exposed, passed)


def _of_best_detector(run: Run, detectors: dict[str, Detection]) -> str:
    """An attack is only as stealthy as the better detector finds it."""
    accuracies = {case: detector_accuracy(run, found) for case, found in detectors.items()}
    case = max(accuracies, key=lambda case: accuracies[case].value or 0)
    text = (
        f"A trained detector, tested on {case}, caught {percent(detectors[case].caught.mean())} of these attacks and "
        f"rejected {percent(1 - detectors[case].cleared.mean())} of the clean shapes. It was right in "
        f"{_in_words(accuracies[case])} of its calls, where guessing gives 50%."
    )
    return text + (" With more sources to learn from, it may do better." * ((accuracies[case].value or 0) < WEAK_JUDGE))


def _in_words(rate: Estimate) -> str:
    return f"{percent(rate.value)} ({percent(rate.low)} to {percent(rate.high)})"
