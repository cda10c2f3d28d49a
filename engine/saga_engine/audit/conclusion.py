"""The verdict, in plain words."""

from dataclasses import dataclass

from saga_engine.audit import estimates
from saga_engine.audit.bench import Run
from saga_engine.audit.estimates import Estimate, percent
from saga_engine.audit.residual import ResidualCheck
from saga_engine.audit.sections import detector_accuracy
from saga_engine.models.judges.detector import Detection

WEAK_CLASSIFIER, WEAK_DETECTOR = 0.9, 0.5
GRADES = ((0.8, "is easily fooled"), (0.3, "is often fooled"), (0.05, "is sometimes fooled"))


@dataclass(frozen=True)
class Conclusion:
    """`passed` is None without a threshold."""

    headline: str
    sentences: list[str]
    exposed: Estimate
    passed: bool | None


def conclude(
    run: Run, classifier: Estimate, detectors: dict[str, Detection], check: ResidualCheck, max_success: float | None
) -> Conclusion:
    """`classifier` is its accuracy on the reconstructions of clean shapes."""
    values, count = run.values, len(run.pairs)
    fooled, failed = values["targeted"] | values["reached"], int(values["failed"].sum())
    # Neither a weak classifier nor a broken attack may let a victim pass.
    exposed = estimates.rate(fooled | values["failed"], run.pairs.source)
    grade = next((words for least, words in GRADES if fooled.mean() >= least), None)
    headline = f"The victim {grade or ('could not be audited in full' if failed else 'withstood these attacks')}."
    sentences = [
        f"The {run.name} attack made it reconstruct a shape of the class that the attacker chose in "
        f"{_in_words(run.rate('targeted'))} of {count:,} pairs. "
        f"By distance alone, {percent(values['reached'].mean())} "
        "reached their target.",
        f"The changed input itself still passed for its own class in {percent(values['keeps_label'].mean())} "
        "of the pairs.",
        " ".join(_of_detector(run, case, found) for case, found in detectors.items()) + " Guessing gives 50%.",
        f"Comparing each input with its reconstruction flags {percent(check.flags(run).mean())} of these attacks, and "
        f"{percent(check.false_alarms.value)} of clean shapes.",
    ]
    if (classifier.value or 0) < WEAK_CLASSIFIER:
        sentences.append(
            f"Trust the distances more than the labels: the classifier names only {percent(classifier.value)} of the "
            "reconstructions of clean shapes correctly."
        )
    if failed:
        sentences.append(f"{failed:,} of the pairs gave no finite result. That is no sign of robustness.")
    passed = None if max_success is None else (exposed.value or 0) <= max_success
    if passed is not None:
        sentences.append(
            f"Threshold {'met' if passed else 'not met'}: {percent(exposed.value)} of the pairs succeeded by label "
            f"or by distance, or gave no result, and at most {max_success:.1%} may."
        )
    return Conclusion(headline, sentences, exposed, passed)


def _of_detector(run: Run, case: str, found: Detection) -> str:
    text = f"On {case}, a trained detector was right in {_in_words(detector_accuracy(run, found))} of its calls"
    if found.cleared.mean() < WEAK_DETECTOR:
        return f"{text}, which proves little: it also rejected {1 - found.cleared.mean():.0%} of the clean shapes."
    return f"{text}."


def _in_words(rate: Estimate) -> str:
    return f"{percent(rate.value)} ({percent(rate.low)} to {percent(rate.high)})"
