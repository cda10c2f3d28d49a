"""An audit's three files."""

import base64
import csv
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from saga_engine.audit.bench import MEASURES, Run
from saga_engine.audit.estimates import Estimate, percent
from saga_engine.audit.findings import Cell, Picture, Section, Table
from saga_engine.audit.run import Audit
from saga_engine.geometry.mesh import Dataset
from saga_engine.models.judges.classifier import NO_LABEL
from saga_engine.render.palette import colourise
from saga_engine.spreadsheet import inert

FORMAT = 1
FILES = ("report.html", "report.json", "pairs.csv")
JUDGEMENTS = ("targeted", "untargeted", "reached", "failed", "keeps_label", "detected", "flagged")
# Dark text stays legible on this much of the palette.
DARKEST = 0.65


def write_report(folder: Path, audit: Audit, dataset: Dataset, facts: Mapping[str, Any]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"shown": _shown, "interval": _interval, "shades": _shades, "address": _address}
    environment.tests["table"] = lambda block: isinstance(block, Table)
    page = environment.get_template("report.html.jinja").render(audit=audit, facts=facts)
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")

    sections = {key: _section_data(section) for key, section in audit.sections.items()}
    data = plain({"format": FORMAT, **facts, **asdict(audit.conclusion), "sections": sections})
    (folder / "report.json").write_text(json.dumps(data, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    _write_pairs(folder / "pairs.csv", audit.main, dataset)


def plain(value: Any) -> Any:
    """For JSON, which has no number that is not finite."""
    if is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _section_data(section: Section) -> dict[str, Any]:
    return {
        "title": section.title,
        "text": section.text,
        "tables": {block.title: block.rows for block in section.blocks if isinstance(block, Table)},
        "plots": {block.caption: block.data for block in section.blocks if isinstance(block, Picture) and block.data},
    }


def _write_pairs(path: Path, run: Run, dataset: Dataset) -> None:
    names = dict(enumerate(map(inert, dataset.class_names))) | {NO_LABEL: ""}
    labels = {f"{role}_class": dataset.labels[places] for role, places in vars(run.pairs).items()}
    labels |= {name: run.values[name] for name in ("reconstruction_label", "adversarial_label")}
    columns = {
        **{role: places.tolist() for role, places in vars(run.pairs).items()},
        **{name: [names[label] for label in column.tolist()] for name, column in labels.items()},
        **{name: run.values[name].astype(int).tolist() for name in JUDGEMENTS},
        **{name: [f"{value:.7g}" for value in run.values[name].tolist()] for name in MEASURES},
    }
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def _shown(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        if cell.value is None or not math.isfinite(cell.value):
            return "not finite"
        return percent(cell.value) if cell.is_rate else _shown(cell.value)
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 999.5 else f"{cell:.3g}"
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


def _interval(cell: Cell) -> str:
    if not isinstance(cell, Estimate) or cell.low is None or cell.high is None:
        return ""
    if cell.is_rate:
        return f"{100 * cell.low:.1f} to {100 * cell.high:.1f}"
    return f"{_shown(cell.low)} to {_shown(cell.high)}"


def _shades(table: Table) -> dict[tuple[str, str], str]:
    """A colour for each cell of a shaded table: darker for a higher rate, or for a lower cost."""
    cells = {
        (row, column): (cell.value, cell.is_rate)
        for row, line in table.rows.items()
        for column, cell in line.items()
        if table.shaded and isinstance(cell, Estimate) and cell.value is not None
    }
    values = [value for value, _ in cells.values()]
    low, high = min(values, default=0), max(values, default=0)
    shares = [value if is_rate else (high - value) / (high - low or 1) for value, is_rate in cells.values()]
    colours = (255 * colourise(np.array(shares), 1 / DARKEST)).round().astype(np.uint8)
    return {place: "#" + colour.tobytes().hex() for place, colour in zip(cells, colours, strict=True)}


def _address(picture: Picture) -> str:
    return f"data:{picture.media_type};base64,{base64.b64encode(picture.content).decode()}"
