"""What `saga audit` prints."""

from rich.console import Console

from saga_engine.jobs.caller import Summary


def show_audit(console: Console, summary: Summary) -> None:
    console.print(summary["headline"], style="bold red" if summary["passed"] is False else "bold")
    for sentence in summary["sentences"]:
        console.print(sentence)
    if summary["attacks_resumed"]:
        console.print(f"{summary['attacks_resumed']:,} attacks were taken from earlier runs.", style="dim")
    console.print(f"See {summary['report']}", soft_wrap=True)
