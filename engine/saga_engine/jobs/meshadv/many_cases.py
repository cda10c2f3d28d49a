"""A list of cases. Each one's folder appears when it is done, and one that cannot run costs only itself."""

import csv
import functools
import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from saga_engine.atomic import atomic_file, atomic_folder, check_output_file, check_output_folder
from saga_engine.errors import InputError
from saga_engine.jobs.caller import Summary
from saga_engine.jobs.meshadv.case_files import CaseFiles
from saga_engine.jobs.meshadv.case_list import read_rows
from saga_engine.jobs.meshadv.case_task import CaseTask, KnownModel
from saga_engine.jobs.meshadv.one_case import OUTPUTS, write_summary
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.models.user_code import describe_failure
from saga_engine.progress import Progress
from saga_engine.runners import Result, open_runner
from saga_engine.spreadsheet import inert

TABLE = "results.csv"
COPIED = (
    "model", "preset", "perturb", "goal", "recognised", "success", "margin", "steps",
    "normal_change", "folded_faces", "crossing_faces", "colour_change",
)  # fmt: skip
COLUMNS = ("name", "mesh", *COPIED, "before", "after", "unseen_views", "unseen_fooled", "error")


def attack_list(request: MeshAdvRequest, progress: Progress) -> Summary:
    rows, table = read_rows(request.mesh), request.out / TABLE
    if table.exists() and table.samefile(request.mesh):
        raise InputError(f"{request.mesh}: would be replaced by the table of results; name another folder")
    check_output_file(table, request.overwrite)
    lines: list[Summary] = [dict.fromkeys(COLUMNS) | {"name": row.name, "mesh": row.cells.get("mesh")} for row in rows]
    started: deque[tuple[Summary, CaseTask]] = deque()
    known_model = functools.cache(KnownModel.of)

    def tasks() -> Iterator[CaseTask]:
        for row, line in zip(rows, lines, strict=True):
            with _noting_failure(line):
                case = row.request(request)
                task = CaseTask(case, CaseFiles.read(case), known_model(case.model, case.input_size))
                check_output_folder(case.out, OUTPUTS, _may_replace(task))
            if line["error"] is None:
                started.append((line, task))
                yield task

    def report(_: str, fraction: float) -> None:
        done = sum(line["error"] is not None or line["success"] is not None for line in lines)
        progress("Attacking the cases", min(1, (done + fraction) / len(lines)))

    with open_runner("meshadv", request.scheduler) as runner:
        for finish in runner.started(tasks(), report):
            line, task = started.popleft()
            with _noting_failure(line):
                line |= _line(_saved(finish(), task))
            report("", 0)
    _write_table(table, lines, request.overwrite)
    errors = sum(line["error"] is not None for line in lines)
    counts = {"fooled": sum(bool(line["success"]) for line in lines), "errors": errors, "resumed": runner.resumed}
    return {"cases": lines, **counts, "passed": not errors, "table": str(table)}


@contextmanager
def _noting_failure(line: Summary) -> Iterator[None]:
    """Nothing is saved of a failure, so the next run tries the case again."""
    try:
        yield
    except Exception as error:
        line["error"] = str(error) if isinstance(error, InputError) else describe_failure(error)


def _may_replace(task: CaseTask) -> bool:
    """A folder that holds this very case, from an interrupted run, loses nothing."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return task.request.overwrite or json.loads((task.request.out / "result.json").read_bytes())["key"] == task.key
    return False


def _saved(files: Result, task: CaseTask) -> Summary:
    out, summary = task.request.out, json.loads(files["result.json"].tobytes())
    mesh = next(name for name in OUTPUTS if summary["mesh"].endswith(name))
    summary |= {"out": str(out), "mesh": str(out / mesh), "key": task.key}
    with atomic_folder(out, OUTPUTS, _may_replace(task)) as folder:
        for name in files.keys() & OUTPUTS:
            files[name].tofile(folder / name)
        write_summary(folder, summary)
    return summary


def _line(summary: Summary) -> Summary:
    first = {key: summary[key][0]["label"] if summary[key] else "nothing" for key in ("before", "after")}
    unseen = {"unseen_views": summary["unseen_views"]["count"], "unseen_fooled": summary["unseen_views"]["fooled"]}
    return {name: summary.get(name) for name in COPIED} | first | unseen


def _write_table(path: Path, lines: list[Summary], overwrite: bool) -> None:
    with (
        atomic_file(path, overwrite) as staged,
        staged.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows([COLUMNS, *([inert(line[name]) for name in COLUMNS] for line in lines)])
