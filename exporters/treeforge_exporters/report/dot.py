"""A Graphviz diagram. Writing DOT needs no program; svg and png run Graphviz's `dot`."""

import html

import graphviz

from treeforge_exporters import wording
from treeforge_exporters.wording import colour
from treeforge_schemas import Branch, Leaf, Model, Node, TreeforgeError, digest
from treeforge_schemas.errors import visible

FONT = "Helvetica,Arial,sans-serif"
GREY = "#999999"
LINE_WIDTH = 36
BAR_WIDTH = 110
LISTED_CLASSES = 4


def escaped(text: object) -> str:
    """Text for an HTML-like label, in which Graphviz also expands backslash sequences."""
    return html.escape(visible(text)).replace("\\", "\\\\").replace("]", "&#93;")


def table(rows: list[str], attributes: str = "") -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="1"{attributes}>{body}</table>'


def bar(counts: list[float]) -> str:
    widths = [round(BAR_WIDTH * count / (sum(counts) or 1)) for count in counts]
    cells = "".join(
        f'<td width="{width}" height="7" fixedsize="true" cellpadding="0" bgcolor="{colour(label)}"></td>'
        for label, width in enumerate(widths)
        if width
    )
    return table([cells], f' width="{sum(widths)}" height="7" fixedsize="true"') if cells else ""


def tally(model: Model, counts: list[float]) -> str:
    """The largest class counts, each beside its colour and name."""
    present = sorted((label for label, count in enumerate(counts) if count), key=lambda label: -counts[label])
    rows = [
        f'<td align="left"><font color="{colour(label)}">&#9632;</font> {escaped(model.classes[label])}  </td>'
        f'<td align="right">{wording.count(counts[label])}</td>'
        for label in present[:LISTED_CLASSES]
    ]
    if rest := present[LISTED_CLASSES:]:
        others = wording.count(sum(counts[label] for label in rest))
        rows.append(f'<td align="left">{len(rest)} more  </td><td align="right">{others}</td>')
    return f'<font point-size="9">{table(rows)}</font>' if rows else ""


def points(model: Model, node: Node) -> str:
    rows = [
        f'<td align="right">{amount}</td><td align="left"> {escaped(what)}</td>'
        for amount, what in (wording.table(model, node.points) if node.points else [])
    ]
    return table(rows, ' bgcolor="#f2f2f2"') if rows else ""


def label(model: Model, node: Node) -> str:
    """From the top: the node's points, its question or class, and its training rows."""
    if isinstance(node, Branch):
        title = "<br/>".join(map(escaped, wording.wrap(wording.question(model, node.split), LINE_WIDTH)))
    else:
        title = "" if node.label is None else f"<b>{escaped(model.classes[node.label])}</b>"
    if model.classes:
        rows = [bar(node.counts), tally(model, node.counts)]
    else:
        rows = [f'<font point-size="9">{wording.support(model, node)}</font>']
    return f"<{table([f'<td>{part}</td>' for part in (points(model, node), title, *rows) if part] or ['<td></td>'])}>"


def render(model: Model, name: str) -> str:
    graph = graphviz.Digraph(
        name,
        comment=" ".join(wording.heading(model)),
        graph_attr={"ordering": "out", "ranksep": "0.35"},
        node_attr={"shape": "box", "fontname": FONT, "fontsize": "11", "color": GREY},
        edge_attr={"fontname": FONT, "fontsize": "9", "color": "#666666", "arrowsize": "0.7"},
    )
    for index, node in enumerate(model.nodes):
        if isinstance(node, Leaf):
            tint = GREY if node.label is None else colour(node.label)
            graph.node(str(index), label(model, node), style="rounded,filled", color=tint, fillcolor=f"{tint}22")
            continue
        graph.node(str(index), label(model, node))
        for side, child in (("yes", node.yes), ("no", node.no)):
            graph.edge(str(index), str(child), f" {wording.answer(model, node.split, side)} ")
    note = wording.wrap(" ".join(wording.notes(model)).split(), 2 * LINE_WIDTH)
    lines = "<br/>".join(map(escaped, [*note, f"Model hash {digest(model)}"]))
    graph.attr(label=f"<<br/>{lines}>", fontname=FONT, fontsize="8", fontcolor="#666666")
    return str(graph.source)


def draw(model: Model, name: str, form: str) -> bytes:
    try:
        return bytes(graphviz.pipe("dot", form, render(model, name).encode(), quiet=True))
    except graphviz.ExecutableNotFound:
        raise TreeforgeError(
            f"Drawing {form} needs Graphviz's dot program. Install it (apt install graphviz, brew install graphviz "
            "or winget install graphviz), or export --to dot, which needs nothing."
        ) from None
    except graphviz.CalledProcessError as error:
        raise TreeforgeError(f"Graphviz could not draw this tree: {visible(error.stderr.decode())}") from None


def render_svg(model: Model, name: str) -> str:
    return draw(model, name, "svg").decode()


def render_png(model: Model, name: str) -> bytes:
    return draw(model, name, "png")
