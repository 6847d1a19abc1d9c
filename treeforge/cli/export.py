import sys
from pathlib import Path
from typing import Annotated

import typer

from treeforge.cli.output import ModelPath, Output, check_output, opened
from treeforge.files import load
from treeforge_exporters import TARGETS, export
from treeforge_exporters.names import identifier
from treeforge_schemas import TreeforgeError


def target_of(path: Path | None) -> str | None:
    return next((to for to, target in TARGETS.items() if path and path.suffix.lower() in target.endings), None)


def command(
    model: ModelPath,
    to: Annotated[
        str | None, typer.Option(metavar="TARGET", help=f"One of {', '.join(TARGETS)}; by default, -o's ending.")
    ] = None,
    output: Output = None,
    name: Annotated[
        str | None, typer.Option(metavar="IDENT", help="The prefix of generated names; by default the file's name.")
    ] = None,
) -> None:
    """Turn a model into code, a diagram or rules."""
    if not (to := to or target_of(output)):
        raise TreeforgeError(f"Say what to make with --to: one of {', '.join(TARGETS)}.")
    check_output(output, model)
    stem = identifier((output or model).stem, "model")
    content = export(load(model), to, (stem if stem[0].isalpha() else f"model_{stem}") if name is None else name)
    if isinstance(content, bytes) and output is None and sys.stdout.isatty():
        raise TreeforgeError(f"{to} is not text. Name a file with -o.")
    with opened(output) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
