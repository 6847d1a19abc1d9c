from typing import Annotated

import typer

from treeforge.cli.output import ModelPath
from treeforge.files import load
from treeforge_exporters.report import rules


def command(
    model: ModelPath, markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False
) -> None:
    """Print a model's rules, one for each leaf."""
    print((rules.render_markdown if markdown else rules.render)(load(model)), end="")
