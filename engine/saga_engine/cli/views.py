"""Progress and summaries in a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Table

from saga_engine.cli.audit_view import show_audit
from saga_engine.cli.meshadv_view import show_meshadv
from saga_engine.errors import printable
from saga_engine.jobs.caller import Summary
from saga_engine.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, on standard error, and only in a terminal."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    with Bars(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:

        def report(stage: str, fraction: float) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    bars.update(earlier, completed=1)
                tasks[stage] = bars.add_task(stage, total=1)
            bars.update(tasks[stage], completed=fraction)

        yield report


def show(job: str, summary: Summary) -> None:
    # Without markup, a user's file and class names stay text.
    VIEWS.get(job, _facts)(Console(markup=False, highlight=False, emoji=False), _printable(summary))


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_printable(key): _printable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(part) for part in value]
    return printable(value) if isinstance(value, str) else value


def _facts(console: Console, summary: Summary) -> None:
    table = Table(show_header=False, box=None, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in summary.items():
        table.add_row(name.replace("_", " "), _text(value))
    console.print(table)


def _attack(console: Console, summary: Summary) -> None:
    pairs = summary["pairs"]
    table = Table("Measure", *(["Value"] if len(pairs) == 1 else ["Mean", "Least", "Most"]))
    for name, label in summary["labels"].items():
        values = [pair[name] for pair in pairs if pair[name] is not None]
        if values:
            extremes = [min(values), max(values)] if len(pairs) > 1 else []
            table.add_row(label, *map(_text, [summary["mean"][name], *extremes]))
    for name in (name for name in pairs[0] if name.endswith("_label")):
        if len(pairs) == 1:
            table.add_row(f"Label of the {name.removesuffix('_label')}", str(pairs[0][name]))
        elif name != "target_label":
            share = sum(pair[name] == pair["target_label"] for pair in pairs) / len(pairs)
            table.add_row(f"{name.removesuffix('_label').capitalize()} labelled as the target", f"{share:.1%}")
    console.print(table)
    console.print(summary["verdict"], style="bold green" if summary["reached_count"] == len(pairs) else "bold yellow")
    picture = Path(summary["out"], "comparison.png")
    console.print(f"See {picture}" if picture.exists() else f"Written to {summary['out']}", soft_wrap=True)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value)) or "none"
    return "-" if value is None else str(value)


VIEWS: dict[str, Callable[[Console, Summary], None]] = {
    "attack": _attack,
    "demo": _attack,
    "audit": show_audit,
    "meshadv": show_meshadv,
}
