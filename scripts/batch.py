"""SAGA without a window: blender --background [SCENE.blend] --python scripts/batch.py -- attack --help"""

import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from saga_blender.batch import main

    # Blender's own handler only sets a flag for its renderer, and the run would go on.
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.default_int_handler)
    if "--" in sys.argv:
        sys.exit(main(sys.argv[sys.argv.index("--") + 1 :]))
    # Without the separator, Blender has taken the arguments for itself; Python with the bpy module has not.
    sys.exit(main(sys.argv[1:] if Path(sys.argv[0]).name == Path(__file__).name else []))
