"""Build the add-on's zip, with the engine's wheel in it: python scripts/build_extension.py --out dist"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ADDON, MANIFEST = ROOT / "saga_blender", ROOT / "blender_manifest.toml"
# Not under the manifest's `wheels`, which Blender would install into its own Python.
WHEEL_FOLDER = "engine/wheel"


def build(out: Path) -> Path:
    manifest = tomllib.loads(MANIFEST.read_text(encoding="utf-8"))
    target = out / f"{manifest['id']}-{manifest['version']}.zip"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, str(ROOT)]
        subprocess.run(command, check=True)
        [wheel] = Path(folder).glob("*.whl")
        draft = Path(folder) / target.name
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.write(MANIFEST, MANIFEST.name)
            archive.write(wheel, f"{WHEEL_FOLDER}/{wheel.name}")
            for file in [ADDON / "LICENSE", *sorted(ADDON.rglob("*.py"))]:
                archive.write(file, file.relative_to(ADDON))
        # A copy, since on Windows a moved file would keep the temporary folder's private permissions.
        shutil.copyfile(draft, target.with_suffix(".part")).replace(target)
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder for the zip")
    try:
        print(build(parser.parse_args().out))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
