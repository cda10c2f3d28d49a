"""MeshAdv's success rates, the default beside `paper`: python scripts/benchmarks/meshadv.py MESH=LABEL ... --out FILE

Cases take the meshes in turn, with random targets. Each is appended to --out as a line of JSON, and is not run again.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]


def table(records: list[Record]) -> str:
    rows = [
        "| line | preset | recognised | fooled | unseen views | median steps | median s | mean change | folded faces |"
        " crossing faces |",
        "|---" * 10 + "|",
    ]
    for line, preset in dict.fromkeys((record["line"], record["preset"]) for record in records):
        cases = [r for r in records if (r["line"], r["preset"]) == (line, preset)]
        fooled, count = (sum(case["unseen_views"][key] for case in cases) for key in ("fooled", "count"))
        steps, seconds = (statistics.median(case[key] for case in cases) for key in ("steps", "seconds"))
        change = statistics.mean(case.get("normal_change", 255 * case.get("colour_change", 0)) for case in cases)
        shape = line.endswith("shape")
        cells = (
            line,
            preset,
            *(f"{sum(case[key] for case in cases)}/{len(cases)}" for key in ("recognised", "success")),
            f"{fooled}/{count}" if count else "",
            f"{steps:.0f}",
            f"{seconds:.1f}",
            f"{change:.1f}{'°' if shape else '/255'}",
            *(sum(case[key] for case in cases) if shape else "" for key in ("folded_faces", "crossing_faces")),
        )
        rows.append("| " + " | ".join(map(str, cells)) + " |")
    return "\n".join(rows)


def main() -> None:
    # The benchmarks and the add-on are not installed.
    sys.path[:1] = [str(Path(__file__).resolve().parents[level]) for level in (1, 2)]
    from benchmarks.meshadv_lines import LINES, Case

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="+", help="Y-up mesh files, each with its true class after an = sign")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--lines", nargs="+", choices=LINES, required=True, metavar="LINE", help=", ".join(LINES))
    parser.add_argument("--presets", nargs="+", choices=("robust", "paper"), default=["robust", "paper"])
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--seed", type=int, default=4, help="seeds 0 to 3 were used while tuning")
    parser.add_argument("--photograph", type=Path, help="the background of the detr-photo lines")
    parser.add_argument("--keep", type=Path, help="a folder for each case's pictures")
    given = parser.parse_args()
    if not all("=" in mesh for mesh in given.meshes):
        parser.error("each mesh needs its true class, as in plane.obj=airliner")
    if given.photograph is None and any(line.startswith("detr-photo") for line in given.lines):
        parser.error("the detr-photo lines need --photograph")
    records = list(map(json.loads, given.out.read_text().splitlines())) if given.out.exists() else []
    for number, line, preset in itertools.product(range(given.cases), given.lines, given.presets):
        target, seed = map(int, np.random.default_rng([given.seed, number]).integers([1000, 1 << 20]))
        file_name, _, label = given.meshes[number % len(given.meshes)].rpartition("=")
        mesh = Path(file_name)
        record = {"line": line, "preset": preset, "seed": given.seed, "case": number, "mesh": mesh.name}
        if any(record.items() <= done.items() for done in records):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(given.keep or scratch, f"{line}-{preset}-{given.seed}-{number}").absolute()
            folder.mkdir(parents=True, exist_ok=True)
            record |= LINES[line](Case(mesh, label, target, seed, preset, folder, given.photograph))
        records.append(record)
        with given.out.open("a") as file:
            print(json.dumps(record), file=file)
        print(json.dumps(record), file=sys.stderr, flush=True)
    print(table([record for record in records if record["seed"] == given.seed]))


if __name__ == "__main__":
    main()
