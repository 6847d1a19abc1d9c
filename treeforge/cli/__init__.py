"""The command line. Each command is a module, loaded only when it runs."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from treeforge.version import __version__
from treeforge_schemas import TreeforgeError

COMMANDS = ("train", "show", "predict", "evaluate", "export", "verify", "quantize", "frontier", "compare")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"treeforge {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Train one small, readable decision tree and ship it without the trainer."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        app.command(name)(import_module(f"{__name__}.{name}").command)
    try:
        app(prog_name="treeforge")
    except TreeforgeError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("There is not enough memory for this.")


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
