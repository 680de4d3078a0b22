"""The command line: thin wrappers round the functions of :mod:`aaii`, and the exit statuses."""

import os
import sys

import typer

from aaii import __version__
from aaii.cli import evaluating, naming, preparing
from aaii.errors import InputError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for _command in (*preparing.COMMANDS, *evaluating.COMMANDS, *naming.COMMANDS):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _about(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """Identify individual animals by voice, and find out whether the result can be trusted.

    Try: aaii evaluate --species demo
    """
    if version:
        print(f"aaii {__version__}")


def main() -> None:
    """Exit with 0 when done, 2 for bad usage or input, 3 when done but with inputs skipped, 130 when interrupted."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="aaii")
    except (InputError, OSError) as error:
        print(error if isinstance(error, InputError) else f"Could not read or write: {error}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == 130:  # outputs are already cleared away, so do not wait for worker threads
            print("Interrupted.", file=sys.stderr, flush=True)
            os._exit(130)
        raise
