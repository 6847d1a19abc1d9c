from typing import Annotated

import typer

from treeforge.cli.output import ModelPath
from treeforge.files import load
from treeforge_exporters import rules, wording


def command(
    model: ModelPath, markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False
) -> None:
    """Print a model's rules, one for each leaf."""
    tree = load(model)
    text = rules.render_markdown(tree) if markdown else "\n".join([*wording.heading(tree), "", rules.render(tree)])
    print(text, end="")
