"""The headless door: `blender --background --python scripts/batch.py -- COMMAND ...`."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from typing import Any

from ..engine import session
from ..engine.scratch import clear_scratch
from ..errors import InputError, SagaError
from . import attack, meshadv
from .output import printable

# A command is a module with `add_arguments(parser)` and `run(arguments) -> exit code`. Its docstring is its help.
COMMANDS: dict[str, Any] = {
    "attack": attack,
    "meshadv": meshadv,
}


def main(arguments: Sequence[str]) -> int:
    """Returns the exit code: 0 done, 2 bad input, 1 anything else. Blender would exit with 0 after an exception."""
    parser = argparse.ArgumentParser(prog="blender --background [SCENE.blend] --python scripts/batch.py --")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    parsed = parser.parse_args(arguments)
    try:
        return COMMANDS[parsed.command].run(parsed)
    except SagaError as error:
        if error.details and not isinstance(error, InputError):
            print(error.details, file=sys.stderr)
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted", file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        session.stop()
        clear_scratch()
