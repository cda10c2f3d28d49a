"""Time every feature through every door, cold and warm, on a small and a large input, beside its floor.

usage: python -m benchmarks.survey [--only NAME ...] [--sizes small large] [--blender PROGRAM] [--seed N]

Cold is a new process with an empty cache. Warm is the same again: a new process for the command line and batch.py, and
a second call for Python and the engine. The floor is in floors.py.
"""

import argparse
import dataclasses
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.features import features
from benchmarks.floors import Machine
from benchmarks.processes import timed, timed_saga
from benchmarks.rings import write_rings
from saga_engine.jobs.requests import REQUESTS

VERTICES = {"small": 1_500, "large": 30_000}
SCRIPTS = Path(__file__).resolve().parents[1]
PYTHON_JOBS = ("attack", "convert")


def arguments_of(job: str, options: dict[str, Any], positional: bool = True) -> list[str]:
    bare = [field.name for field in dataclasses.fields(REQUESTS[job]) if positional and field.metadata["positional"]]
    named = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if name not in bare]
    return [job, *(str(options[name]) for name in bare if name in options), *named]


def through_doors(job: str, options: dict[str, Any], blender: str | None, scratch: Path) -> Iterator[tuple[Any, ...]]:
    """Each door's name, its cold and warm seconds, and its peak gigabytes."""

    def start_cold() -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()

    again = ["--overwrite"] if "out" in options else []
    start_cold()
    (cold, peak), (warm, _) = (timed_saga(*arguments_of(job, options), *again) for _ in range(2))
    yield "command line", cold, warm, peak
    for door in ("engine", "Python") if job in PYTHON_JOBS else ("engine",):
        start_cold()
        run = timed(sys.executable, "-m", "benchmarks.doors", door, job, json.dumps(options, default=str))
        yield door, *json.loads(run.output), run.gigabytes
    if blender and (job == "meshadv" or (job == "attack" and options["source"].suffix == ".obj")):
        start_cold()
        scene, chosen = [], options | {"out": scratch / "result.blend"}
        if job == "meshadv":
            scene, chosen = [chosen.pop("mesh").with_suffix(".blend")], chosen | {"object": "source"}
        command = [blender, "--background", *scene, "--python", SCRIPTS / "batch.py", "--"]
        first, second = (timed(*command, *arguments_of(job, chosen, positional=False), *again) for _ in range(2))
        yield "batch.py", first.seconds, second.seconds, first.gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=features(Path(), Path()))
    parser.add_argument("--sizes", nargs="+", choices=VERTICES, default=list(VERTICES))
    parser.add_argument("--blender", default=shutil.which("blender"), help="without one, batch.py is left out")
    parser.add_argument("--seed", type=int, default=2027)
    given, machine = parser.parse_args(), Machine.measured()
    os.environ.setdefault("SAGA_PYTHON", sys.executable)
    print(f"{machine}\n\n| Feature | Input | Door | Cold, s | Warm, s | GB | Floor, s |\n{'|---' * 7}|")
    for size in given.sizes:
        with tempfile.TemporaryDirectory() as folder:
            inputs, scratch = Path(folder), Path(folder, "scratch")
            os.environ["SAGA_CACHE"] = str(scratch / "cache")
            write_rings(inputs, VERTICES[size], given.seed, given.blender)
            for name, (job, options) in features(inputs, scratch).items():
                if given.only and name not in given.only:
                    continue
                rows = list(through_doors(job, options, given.blender, scratch))
                shutil.rmtree(scratch)
                floor = machine.floor(job, options)
                for door, cold, warm, peak in rows:
                    print(
                        f"| {name} | {size} | {door} | {cold:.2f} | {warm:.3f} | {peak:.2f} | {floor:.2g} |", flush=True
                    )


if __name__ == "__main__":
    main()
