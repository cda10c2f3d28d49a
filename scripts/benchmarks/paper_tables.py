"""Fill in the tables of docs/paper-tables.md from three audits, beside the figures of Stolik, Lang and Avidan (2023).

usage: python -m benchmarks.paper_tables HEADS ICT BODIES
Each is an audit's report.json. A table follows its comment, such as `<!-- table 1 -->`.
"""

import argparse
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from saga_engine.audit.estimates import percent

PAGE = Path(__file__).parents[2] / "docs" / "paper-tables.md"
LABELS, DISTORTIONS = ("Targeted", "Untargeted"), ("Source distortion", "Target distortion")
PAPER, STEALTH = "The paper's attack", "`stealth`"
NEW, KNOWN = "The detector, on a new class", "The detector, on known classes"


@dataclass(frozen=True)
class Row:
    """`ours` is a section, a table and a row of a report. `faces` and `animals` are the published cells."""

    name: str
    ours: tuple[str, str, str]
    columns: tuple[str, ...]
    faces: str = ""
    animals: str = ""


def _rival(name: str, row: str, columns: tuple[str, ...], *published: str) -> Row:
    return Row(name, ("rivals", "Attacks", row), columns, *published)


def _ablation(name: str, table: str, row: str, *published: str) -> Row:
    return Row(name, ("ablations", table, row), DISTORTIONS, *published)


def _attacks(columns: tuple[str, ...], chamfer: tuple[str, str], paper: tuple[str, str]) -> list[Row]:
    return [
        _rival("Chamfer", "Chamfer", columns, *chamfer),
        _rival("Chamfer, 1/20 of the weight", "Chamfer, bolder", columns),
        _rival(PAPER, "{paper}", columns, *paper),
        _rival(STEALTH, "stealth", columns),
    ]


def _transfer(columns: tuple[str, ...], published: dict[str, str]) -> list[Row]:
    attacks = ((PAPER, "transfer", "{paper}"), (STEALTH, "ensemble", "stealth"), ("Ensemble", "ensemble", "ensemble"))
    return [
        Row(f"{name}, {model}", (study, "Attacks", f"{run} on {model}"), columns, cell if name == PAPER else "")
        for name, study, run in attacks
        for model, cell in published.items()
    ]


def _unseen(case: str, published: str) -> list[Row]:
    return [
        Row(f"{PAPER}, {case}", ("unseen", "Attacks", f"{{paper}}, {case}"), DISTORTIONS, published),
        Row(f"{STEALTH}, {case}", ("unseen", "Attacks", f"stealth, {case}"), DISTORTIONS),
    ]


DETECTION, PASSES = ("Accuracy", "On clean shapes"), ("Pass 1", "Pass 2", "Pass 3")
INPUT_LABELS = ("Input keeps its label", "Input passes for the target")
BEFORE_AFTER, WRONG = ("Before the victim", "After the victim"), ("semantic", "Wrong labels")
AS_PUBLISHED = ("12.74 / 9.59", "7.78 / 9.27")
REGULARISERS = {
    "laplacian": ("10.99 / 9.80", "8.54 / 11.83"),
    "edge": ("19.91 / 15.52", "17.14 / 11.18"),
    "{third}": ("54.31 / 10.67", "7.42 / 9.99"),
    "laplacian + edge": ("11.09 / 9.24", "9.50 / 9.84"),
    "edge + {third}": ("21.25 / 14.16", "7.95 / 9.46"),
    "laplacian + {third}": ("11.96 / 10.52", "7.18 / 10.12"),
    "as published": AS_PUBLISHED,
}
TABLES = {
    "stealth": [
        Row("Targeted", ("attacks", "Success", "stealth"), ("Targeted",)),
        Row("Input passes for the source / the target", ("attacks", "Success", "stealth"), INPUT_LABELS),
        Row("Detector on a new class: accuracy / on clean shapes", ("judges", NEW, "stealth"), DETECTION),
        Row("Detector on known classes: the same", ("judges", KNOWN, "stealth"), DETECTION),
        Row("Ensemble, targeted on another MLP", ("ensemble", "Attacks", "ensemble on another MLP"), ("Targeted",)),
        Row("Ensemble, targeted on CoMA", ("ensemble", "Attacks", "ensemble on CoMA"), ("Targeted",)),
    ],
    "1": [
        _rival("Clean target", "The target itself", LABELS, "100 / 100", "99.8 / 100"),
        *_attacks(LABELS, ("96.2 / 98.1", "46.7 / 74.9"), ("99.3 / 99.8", "67.0 / 82.5")),
    ],
    "2": [
        Row(f"{name}, {case}", ("rivals", table, run), DETECTION, *(published if table == NEW else ()))
        for case, table in (("new class", NEW), ("known classes", KNOWN))
        for name, run, published in (
            ("Chamfer", "Chamfer", ("98.6", "90.9")),
            (PAPER, "{paper}", ("53.7", "49.8")),
            (STEALTH, "stealth", ()),
        )
    ],
    "3": _attacks(DISTORTIONS, ("40.17 / 10.67", "19.64 / 10.62"), AS_PUBLISHED),
    "4": [
        *_unseen("unseen source", "10.09 / 11.81"),
        *_unseen("unseen target", "11.24 / 16.30"),
        *_unseen("both known", AS_PUBLISHED[0]),
    ],
    "5": _transfer(DISTORTIONS[1:], {"another MLP": "12.38", "CoMA": "19.44"}),
    "6": [
        *_transfer(LABELS, {"another MLP": "77.0 / 95.6", "CoMA": "33.7 / 87.0", "no autoencoder": ""}),
        Row("CoMA keeps a clean shape's label", ("transfer", "Clean test shapes", "CoMA"), ("Keeps the label",)),
    ],
    "7": [
        _ablation(row.format(third="the third").capitalize(), "Regularisers", row, *cells)
        for row, cells in REGULARISERS.items()
    ],
    "8": [
        _rival("Euclidean", "Euclidean", DISTORTIONS, "11.06 / 8.38", "9.46 / 8.19"),
        _rival("Spectral", "{paper}", DISTORTIONS, *AS_PUBLISHED),
    ],
    "9": [
        _ablation("Each source's own", "Basis", "each source's own", "9.48 / 9.77", "5.33 / 9.08"),
        _ablation("A learned mixture", "Basis", "a learned mixture", *AS_PUBLISHED),
        _ablation("The template's", "Basis", "as published"),
    ],
    "10": [
        _ablation(f"{PAPER}, random", "Targets", "{paper}, random", "13.51 / 9.23", "11.95 / 10.35"),
        _ablation(f"{PAPER}, nearest", "Targets", "{paper}, nearest", *AS_PUBLISHED),
        _ablation(f"{STEALTH}, random", "Targets", "stealth, random"),
        _ablation(f"{STEALTH}, nearest", "Targets", "stealth, nearest"),
    ],
    "11": [
        Row(PAPER, ("stability", "Targeted success", "{paper}"), PASSES, "99.3 / 99.5 / 99.5", "67.0 / 58.1 / 55.3"),
        Row(STEALTH, ("stability", "Targeted success", "stealth"), PASSES),
    ],
    "semantic": [
        Row("Rampini", (*WRONG, "Rampini"), BEFORE_AFTER, animals="86 / 1.6"),
        Row("Huang", (*WRONG, "Huang"), BEFORE_AFTER, animals="58 / 1"),
    ],
}


def our_cell(row: Row, report: dict[str, Any]) -> str:
    """Empty if the audit did not run that study."""
    (section, table, name), preset = row.ours, report["paper_preset"]
    name = name.format(paper=preset, third="area" if preset == "paper-faces" else "normal")
    if not (tables := report["sections"].get(section, {}).get("tables")):
        return ""
    # A CoMA that was given with --transfer-to goes by its file's name.
    for model, cells in report["sections"].get("transfer", {}).get("tables", {}).get("Clean test shapes", {}).items():
        if cells["Kind"] == "coma" and model != "the victim":
            name = name.replace("CoMA", model)
            break
    return " / ".join(_shown(tables[table][name][column]) for column in row.columns)


def _shown(estimate: dict[str, Any]) -> str:
    if estimate["value"] is None:
        return "not finite"
    if estimate["is_rate"]:
        return percent(estimate["value"]).removesuffix("%").replace("100.0", "100")
    return f"{estimate['value']:.2f}"


def markdown(rows: list[Row], heads: dict[str, Any], ict: dict[str, Any], bodies: dict[str, Any]) -> str:
    columns = {
        "": [row.name for row in rows],
        "Paper: faces": [row.faces for row in rows],
        "`heads`": [our_cell(row, heads) for row in rows],
        "ICT": [our_cell(row, ict) for row in rows],
        "Paper: animals": [row.animals for row in rows],
        "`bodies`": [our_cell(row, bodies) for row in rows],
    }
    filled = [[title, "---", *cells] for title, cells in columns.items() if any(cells)]
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*filled, strict=True))


def filled_in(page: str, reports: list[dict[str, Any]]) -> str:
    return re.sub(
        r"(<!-- table (\w+) -->\n\n)(?:\|.*\n)*", lambda found: found[1] + markdown(TABLES[found[2]], *reports), page
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs=3, type=Path)
    reports = [json.loads(path.read_text(encoding="utf-8")) for path in parser.parse_args().reports]
    PAGE.write_text(filled_in(PAGE.read_text(encoding="utf-8"), reports), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
