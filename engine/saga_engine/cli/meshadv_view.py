"""What `saga meshadv` prints."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from saga_engine.jobs.caller import Summary


def show_meshadv(console: Console, summary: Summary) -> None:
    if summary["warning"]:
        console.print(Text(summary["warning"], "yellow"))
    verdict, colour = ("Fooled", "green") if summary["success"] else ("Not fooled", "red")
    renderer = "the built-in renderer" if summary["renderer"] == "own" else summary["renderer"]
    details = f" in {renderer}, after {summary['steps']} steps. The goal: {summary['goal']}."
    console.print(Text.assemble((verdict, f"bold {colour}"), details))

    table = Table("Before", "After", box=None, padding=(0, 2))
    columns = (
        "\n".join(f"{seen['score']:4.0%} {seen['label']}" for seen in summary[key]) for key in ("before", "after")
    )
    table.add_row(*(Text(column or "nothing detected") for column in columns))
    console.print(table)

    if summary["perturb"] == "shape":
        lines = [
            f"Faces turn by {summary['normal_change']:.1f} degrees on average; {summary['folded_faces']} fold over. "
            f"No vertex moves more than {summary['max_shift'] / summary['radius']:.1%} of the radius."
        ]
    else:
        lines = [f"Colours change by {255 * summary['colour_change']:.1f} of 255 (root mean square)."]
    if summary["subdivisions"]:
        lines.append(f"The mesh was subdivided to {summary['triangles']:,} triangles.")
    for key, name, least in (("views", "Training views", 2), ("unseen_views", "Unseen views", 1)):
        if summary[key]["count"] >= least:
            lines.append(f"{name} fooled: {summary[key]['fooled']} of {summary[key]['count']}.")
    if not summary["success"]:
        limit = "--max-normal-change" if summary["perturb"] == "shape" else "--max-colour-change"
        lines.append(f"More --steps, a higher {limit} or --subdivide may help.")
    lines.append(f"Wrote {summary['mesh']} and comparison.png.")
    console.print(Text("\n".join(lines)), soft_wrap=True)
