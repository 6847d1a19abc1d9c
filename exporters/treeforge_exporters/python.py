"""One Python module that needs only the standard library."""

from treeforge_exporters import wording
from treeforge_exporters.names import Namespace, identifier
from treeforge_exporters.syntax import INDENT, Syntax, enclosed
from treeforge_schemas import CategoricalFeature, Linear, Model, Threshold
from treeforge_schemas.float32 import decimal

LONGEST_SUM = 100  # CPython's compiler recurses on a chain of +

RUNTIME = '''\
def predict(row):
    """The class of one row: a mapping by column name, or a sequence in the order of FEATURES."""
    return _decide(_read(row))[0]


def predict_proba(row):
    """The probability of each class, in the order of CLASSES."""
    return list(array("f", _PROBABILITIES[_decide(_read(row))[1]]))


def _read(row):
    """Numbers rounded to float32 and categories as their levels. None and NaN are missing."""
    by_name = hasattr(row, "keys")
    if not by_name and len(row) != len(FEATURES):
        raise ValueError(f"expected {len(FEATURES)} values, got {len(row)}")
    x = {}
    for i in _USED:
        value = row[FEATURES[i] if by_name else i]
        if i in _LEVELS:
            x[i] = _LEVELS[i].get(value)
        else:
            x[i] = nan if value is None else array("f", [float(value)])[0]
    return x


@lru_cache(maxsize=None)
def f32(constant):
    """The float32 nearest a decimal."""
    return array("f", [constant])[0]
'''

FILL = """

def fill(value, stand_in):
    return stand_in if isnan(value) else value
"""

ADD = '''

def add(total, *terms):
    """Strictly left to right, which sum() is not."""
    for term in terms:
        total += term
    return total
'''


class Python(Syntax):
    closing = None

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        claim = Namespace(["FEATURES", "CLASSES"]).claim
        words = {i: identifier(model.features[i].name, f"feature_{i}").upper() for i in model.used_features}
        self.positions = {i: claim(f"X_{word}" if word[0].isdigit() else word) for i, word in words.items()}

    def above(self, split: Threshold) -> list[str]:
        x = f"x[{self.positions[split.feature]}]"
        return [f"{x} > {self.literal(split.threshold)}", *([f"or isnan({x})"] if split.missing == "yes" else [])]

    def among(self, feature: int, levels: list[str]) -> list[str]:
        x = f"x[{self.positions[feature]}]"
        if len(levels) == 1:
            return [f"{x} == {levels[0]!r}"]
        return enclosed(f"{x} in {{", separated([repr(level) for level in levels]), "}") if levels else ["False"]

    def filled(self, feature: int, fill: float) -> str:
        return f"fill(x[{self.positions[feature]}], {self.literal(fill)})"

    def literal(self, value: float) -> str:
        return decimal(value) if float(decimal(value)) == value else f"f32({decimal(value)})"

    def negated(self, condition: list[str]) -> list[str]:
        return enclosed("not (", condition, ")")

    def total(self, split: Linear) -> list[str]:
        if len(split.terms) <= LONGEST_SUM:
            return super().total(split)
        return enclosed("add(", separated([self.product(t.weight, self.operand(t)) for t in split.terms]), ")")

    def test(self, condition: list[str], width: int) -> list[str]:
        lines = wording.wrap(condition, width)
        return [f"if {lines[0]}:"] if len(lines) == 1 else ["if (", *(INDENT + line for line in lines), "):"]


def separated(pieces: list[str]) -> list[str]:
    return [*(f"{piece}," for piece in pieces[:-1]), pieces[-1]]


def block(brackets: str, entries: list[str]) -> str:
    return "\n".join([brackets[0], *(f"{INDENT}{entry}," for entry in entries), brackets[1]]) if entries else brackets


def render(model: Model, name: str) -> str:
    syntax = Python(model)
    levels = [
        f"{constant}: { ({key: feature.levels[code] for key, code in feature.codes.items()})!r}"
        for i, constant in syntax.positions.items()
        if isinstance(feature := model.features[i], CategoricalFeature)
    ]
    probabilities = [f"{i}: [{', '.join(map(decimal, leaf.probabilities))}]" for i, leaf in model.leaves.items()]
    longest = max((len(split.terms) for split in model.splits if isinstance(split, Linear)), default=0)
    # The docstring comes first: in a comment on the first two lines, "coding:" in a name would set the encoding.
    heading = "\n".join(f"# {line}" for line in wording.heading(model))
    positions = "".join(f"{constant} = {i}\n" for i, constant in syntax.positions.items())
    tree = syntax.body(lambda node, leaf: f"return {model.classes[leaf.label]!r}, {node}  # {wording.support(leaf)}")
    return f'''\
"""The {name} decision tree. Call predict(row) or predict_proba(row)."""

{heading}

from array import array
from functools import lru_cache
from math import isnan, nan

FEATURES = {block("[]", [repr(feature.name) for feature in model.features])}
CLASSES = {model.classes!r}

# Positions of the features that the tree reads.
{positions}

def _decide(x):
    """The class of a row, and the number of its leaf in the model."""
{tree}


{RUNTIME}{FILL if longest else ""}{ADD if longest > LONGEST_SUM else ""}

_USED = {model.used_features}
_LEVELS = {block("{}", levels)}
_PROBABILITIES = {block("{}", probabilities)}
'''
