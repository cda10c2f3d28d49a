"""What `saga meshadv` prints."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from saga_engine.errors import printable
from saga_engine.jobs.caller import Summary


def show_meshadv(console: Console, summary: Summary) -> None:
    (_list if "cases" in summary else _case)(console, summary)


def _list(console: Console, summary: Summary) -> None:
    cases, table = summary["cases"], Table(box=None, pad_edge=False)
    for title in ("Case", "Goal", "Before", "After", "Result"):
        table.add_column(title, overflow="fold")
    for case in cases:
        before = (case["before"] or "") + (" (not recognised)" if case["recognised"] is False else "")
        verdict = Text("error", "yellow") if case["error"] else _verdict(case["success"])
        table.add_row(
            *(Text(printable(text or "")) for text in (case["name"], case["goal"], before, case["after"])), verdict
        )
    console.print(table)
    lines = [printable(f"{case['name']}: {case['error']}") for case in cases if case["error"]]
    failed = f"; {summary['errors']} could not run" if summary["errors"] else ""
    lines += [f"Fooled in {summary['fooled']} of {len(cases)} cases{failed}. Wrote {summary['table']}."]
    console.print(Text("\n".join(lines)), soft_wrap=True)


def _verdict(success: bool) -> Text:
    return Text("Fooled", "bold green") if success else Text("Not fooled", "bold red")


def _case(console: Console, summary: Summary) -> None:
    if summary["warning"]:
        console.print(Text(summary["warning"], "yellow"))
    renderer = "the built-in renderer" if summary["renderer"] == "own" else summary["renderer"]
    scene = ", with the estimated camera and light" if "mask_overlap" in summary else ""
    details = f" in {renderer}{scene}, after {summary['steps']} steps. The goal: {summary['goal']}."
    console.print(Text.assemble(_verdict(summary["success"]), details))

    table = Table("Before", "After", box=None, padding=(0, 2))
    columns = (
        "\n".join(f"{seen['score']:4.0%} {seen['label']}" for seen in summary[key]) for key in ("before", "after")
    )
    table.add_row(*(Text(column or "nothing detected") for column in columns))
    console.print(table)

    if summary["perturb"] == "shape":
        lines = [
            f"Faces turn by {summary['normal_change']:.1f} degrees on average; {summary['folded_faces']} fold over "
            f"and {summary['crossing_faces']} pass through others. "
            f"No vertex moves more than {summary['max_shift'] / summary['radius']:.1%} of the radius."
        ]
    else:
        lines = [f"Colours change by {255 * summary['colour_change']:.1f} of 255 (root mean square)."]
    if summary["subdivisions"]:
        lines.append(f"The mesh was subdivided to {summary['triangles']:,} triangles.")
    for key, name, least in (("views", "Training views", 2), ("unseen_views", "Unseen views", 1)):
        if summary[key]["count"] >= least:
            lines.append(f"{name} fooled: {summary[key]['fooled']} of {summary[key]['count']}.")
    if not summary["success"] and summary["preset"] == "robust":
        limit = "--max-normal-change" if summary["perturb"] == "shape" else "--max-colour-change"
        lines.append(f"More --steps, a higher {limit} or --subdivide may help.")
    lines.append(f"Wrote {summary['mesh']} and comparison.png.")
    console.print(Text("\n".join(lines)), soft_wrap=True)
