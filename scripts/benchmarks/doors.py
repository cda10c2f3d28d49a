"""Call one job twice, through Python or the engine, and print the two times. The survey runs this in a new process.

usage: python -m benchmarks.doors engine|Python JOB OPTIONS_AS_JSON
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import saga_engine
from benchmarks.processes import running_engine


def call_python(job: str, out: str, **options: Any) -> float:
    started = time.perf_counter()
    if job == "attack":
        saga_engine.attack(**options)
    else:
        saga_engine.write_mesh(Path(out), saga_engine.read_mesh(Path(options["source"])), overwrite=True)
    return time.perf_counter() - started


def main() -> None:
    door, job, options = *sys.argv[1:3], json.loads(sys.argv[3])
    if door == "Python":
        times = [call_python(job, **options) for _ in range(2)]
    else:
        with running_engine() as engine:
            times = [
                engine.seconds(job, **options | ({"overwrite": True} if "out" in options else {})) for _ in range(2)
            ]
    print(json.dumps(times))


if __name__ == "__main__":
    main()
