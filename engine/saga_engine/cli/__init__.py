"""The `saga` command: one subcommand per request, with its options taken from the request's fields."""

import dataclasses
import inspect
import io
import json
import signal
import sys
import typing
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any, NoReturn

import typer

from saga_engine import jobs
from saga_engine.errors import InputError, describe_shortage, printable
from saga_engine.jobs.caller import Caller
from saga_engine.jobs.options import REQUIRED, Request
from saga_engine.jobs.requests import REQUESTS
from saga_engine.version import __version__

BAD_INPUT, FAILURE = 2, 1


def main() -> None:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_top_level)
    for name, request in REQUESTS.items():
        app.command(name, help=request.__doc__)(_command(request))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, a pipe's code page lacks most of the letters that a name may have.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A job that a scheduler ends cleans up as it does after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="saga")
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except (OSError, MemoryError) as error:
        _fail(describe_shortage(error), FAILURE)


def _fail(message: str, code: int) -> NoReturn:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(code)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"saga {__version__}")
        raise typer.Exit


def _top_level(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find out how easily a neural network is fooled by a 3D mesh. Start with `saga demo`."""


def _command(request_type: type[Request]) -> Callable[..., None]:
    def command(as_json: bool, **options: Any) -> None:
        from saga_engine.cli import views

        request = request_type(**options)
        try:
            # What a user's victim prints is no part of the summary.
            with redirect_stdout(sys.stderr), views.progress_bars() as progress:
                jobs.load_for_good(request.job)
                summary = jobs.run(request, Caller(progress))
        except KeyboardInterrupt:
            _fail("interrupted", FAILURE)
        if as_json:
            print(json.dumps(summary, indent=2))
        else:
            views.show(request.job, summary)
        if summary.get("passed") is False:
            raise typer.Exit(FAILURE)

    hints = typing.get_type_hints(request_type)
    fields = sorted(dataclasses.fields(request_type), key=lambda field: field.default is not REQUIRED)
    parameters = [_parameter(field, hints[field.name]) for field in fields]
    json_flag = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
    parameters.append(inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=json_flag))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameter(field: "dataclasses.Field[Any]", hint: Any) -> inspect.Parameter:
    if field.metadata["positional"]:
        declared = typer.Argument(help=field.metadata["help"], metavar=field.name.upper())
    else:
        # A switch that is off by default needs no --no- twin.
        flags = ["--" + field.name.replace("_", "-")] if field.default is False else []
        declared = typer.Option(*flags, help=field.metadata["help"])
    default = inspect.Parameter.empty if field.default is REQUIRED else field.default
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, declared]
    )
