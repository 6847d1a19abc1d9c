"""How numbers, names, splits and leaves read in plain words. Rules, diagrams and comments in code share it."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

from treeforge_schemas import (
    CategoricalFeature,
    Category,
    Feature,
    Missing,
    Model,
    Node,
    NumericFeature,
    Split,
    Term,
    Threshold,
    counted,
    digest,
)
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import LARGEST, decimal, to_float32

MOST_DIGITS = 30  # of a number written in full; one that needs more gets an exponent
# A name or level that could be taken for a part of the sentence around it goes in quotes.
MISLEADING = re.compile(
    r'[",:<>=()]|^\s|\s$|\s\s|^(start|missing|present|any other|no level|not|Sum [A-Z]+)$'
    r"|^(not|one of|none of) | is | or missing$"
)


def exact(value: float) -> Decimal:
    """The decimal that a model's file holds for a number."""
    return Decimal(decimal(value) if to_float32(value) == value and math.isfinite(value) else repr(value))


def number(value: float | Decimal) -> str:
    """In full, with no exponent and no needless zero."""
    amount = (value if isinstance(value, Decimal) else exact(value)).normalize() + 0
    return full if len(full := f"{amount:f}") <= MOST_DIGITS else f"{amount:e}"


def rough(value: float, digits: int = 4) -> str:
    """To so many significant digits."""
    return number(Decimal(f"{value:.{digits}g}"))


def signed(value: float | Decimal) -> str:
    return f"{'+' * (value > 0)}{number(value)}"


def percent(share: float) -> str:
    """With a decimal only near the ends, so that a small risk does not read as none."""
    return f"{share:.0%}" if 0.095 <= share < 0.985 else f"{share:.1%}".replace(".0%", "%")


def count(value: float) -> str:
    """A number of rows, which row weights can make fractional."""
    return f"{value:,.1f}".removesuffix(".0")


def rows_at(node: Node) -> str:
    shown = count(sum(node.counts))
    return f"{shown} row{'s' * (shown != '1')}"


def name(text: object) -> str:
    shown = visible(text)
    return '"' + shown.replace('"', '""') + '"' if MISLEADING.search(shown) else shown


def score_places(model: Model) -> int:
    """The decimal places worth showing in a score: those of log odds, or of a ten-thousandth of a number's range."""
    if model.classes:
        return 2
    means = [node.mean for node in model.nodes if node.mean is not None] or [0.0]
    low, high = model.output.bounds or (min(means) / model.output.scale, max(means) / model.output.scale)
    return 3 - math.floor(math.log10((high - low) * model.output.scale or 1))


def amount(model: Model, score: float) -> str:
    return f"{score:z.{max(score_places(model), 0)}f}"


def support(model: Model, node: Node) -> str:
    """The training rows that reached a node; and a leaf's probability of its own class, or of the second of two."""
    rows = rows_at(node)
    if node.kind == "leaf" and node.label is not None and node.probabilities:
        if len(model.classes) == 2:
            return f"{rows}, probability of {visible(model.classes[1])} {percent(node.probabilities[1])}"
        return f"{rows}, probability {percent(node.probabilities[node.label])}"
    if model.output.kind == "risk":
        return f"{rows}, {percent(node.counts[1] / (sum(node.counts) or 1))} {visible(model.classes[1])}"
    return rows if node.mean is None else f"{rows}, mean {rough(node.mean, 15)}"


def caption(model: Model, index: int) -> str:
    """The support, after a leaf's number."""
    return f"leaf {index}: " * (index in model.leaves) + support(model, model.nodes[index])


def size(model: Model) -> str:
    return f"{counted(model.n_leaves, 'leaf', 'leaves')}, {counted(model.n_terms, 'term')}, depth {model.depth}"


def heading(model: Model) -> list[str]:
    """The lines that open a generated file."""
    training = model.training
    lines = [
        f"Predicts {model.target} from {counted(len(model.features), 'feature')}. {size(model)}.",
        f"Trained on {counted(training.rows, 'row')} by treeforge {training.treeforge_version} "
        f"({training.method}, seed {training.seed}). Model hash {digest(model)}.",
    ]
    return [visible(line) for line in [*lines, *fidelity(model)]]


def fidelity(model: Model) -> list[str]:
    """How well a distilled model follows its teacher; nothing for another."""
    if not (found := model.training.fidelity):
        return []
    names = {"r2": "R2", "rank_correlation": "rank correlation", "agreement": "agreement on the class"}
    figures = ", ".join(f"{title} {found[key]:.3f}" for key, title in names.items() if key in found)
    return [f"It imitates another model. On {count(found.get('rows', 0))} held-out rows: {figures or 'no figure'}."]


def scoring(model: Model) -> list[str]:
    """How points become an answer; nothing for a model without a score."""
    if not model.scored:
        return []
    output, lines = model.output, ["Add up the points on the way to a row's leaf."]
    score = less("The total" if output.scale == 1 else f"The total {scaled_by(output.scale)}", -output.offset)
    if output.bounds:
        lines.append(f"Keep the total between {number(output.bounds[0])} and {number(output.bounds[1])}.")
    if output.kind == "number":
        return [*lines, f"{score} is the prediction of {name(model.target)}."]
    no, yes = map(name, model.classes)
    answer = f"The answer is {yes} for a total above {number(output.cut)}, and otherwise {no}."
    return [*lines, f"{score} is the log odds of {yes}.", answer]


def scaled_by(factor: float) -> str:
    """For a power of two, which is whole one way up or the other."""
    return f"* {number(Decimal(factor))}" if factor >= 1 else f"/ {number(Decimal(1 / factor))}"


def less(text: str, amount: float) -> str:
    return f"{text} {'+' if amount < 0 else '-'} {repr(abs(amount)).removesuffix('.0')}" if amount else text


def levels_of(model: Model, feature: int) -> list[str]:
    column = model.features[feature]
    return column.levels if isinstance(column, CategoricalFeature) else []


def numeric(model: Model, feature: int) -> NumericFeature:
    column = model.features[feature]
    assert isinstance(column, NumericFeature)
    return column


def title(feature: Feature) -> str:
    """What a condition calls a column. A quantized model compares a reading's code."""
    return f"code({name(feature.name)})" if getattr(feature, "scale", None) else name(feature.name)


def value(feature: Feature, x: float) -> str:
    """A value of the column that `title` names, with its origin added back."""
    return number(exact(x) + (0 if getattr(feature, "scale", None) else Decimal(repr(feature.reading.origin))))


def listed(model: Model, split: Category) -> tuple[list[str], bool]:
    """The levels on the side that missing and unseen values do not take, and whether that side is `yes`."""
    if split.missing == "no":
        return split.levels, True
    chosen = set(split.levels)
    return [level for level in levels_of(model, split.feature) if level not in chosen], False


def level_list(levels: Iterable[str]) -> str:
    return ", ".join(map(name, levels)) or "no level"


def membership(column: str, levels: list[str], inside: bool = True) -> str:
    verb = ("is" if inside else "is not") if len(levels) == 1 else ("is one of" if inside else "is none of")
    return f"{name(column)} {verb} {level_list(levels)}"


def clamp_function(term: Term) -> str:
    """The usual name of the function that applies a term's bounds."""
    return "min" if term.low is None else "max" if term.high is None else "clamp"


def asks_if_missing(split: Split) -> bool:
    """A threshold that no finite number exceeds asks the same."""
    if isinstance(split, Threshold):
        return split.threshold == LARGEST and split.missing == "yes"
    return isinstance(split, Missing)


def wrap(pieces: Iterable[str], width: int) -> list[str]:
    """Lines of about `width` characters that break only between pieces."""
    lines: list[str] = []
    for piece in pieces:
        if lines and len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines
