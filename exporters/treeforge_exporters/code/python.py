"""One Python module that needs only the standard library."""

from treeforge_exporters import wording
from treeforge_exporters.code.syntax import INDENT, Script, block, enclosed, separated
from treeforge_schemas import CategoricalFeature, Linear, Model, Threshold, int16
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
            x[i] = nan if value is None else %s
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

CODE = f'''

def _code(reading, scale, offset):
    """A reading as the integer that the tree compares."""
    if isnan(reading):
        return nan
    zero = offset / scale
    return min(max(reading / scale + 0.5, zero - {int16.MOST}), zero + {int16.MOST}) // 1 - zero
'''

ADD = '''

def add(total, *terms):
    """Strictly left to right, which sum() is not."""
    for term in terms:
        total += term
    return total
'''


class Python(Script):
    closing = None

    def above(self, split: Threshold) -> list[str]:
        x = f"x[{self.positions[split.feature]}]"
        return [f"{x} > {self.literal(split.threshold)}", *([f"or isnan({x})"] if split.missing == "yes" else [])]

    def among(self, feature: int, levels: list[str]) -> list[str]:
        x = f"x[{self.positions[feature]}]"
        if len(levels) == 1:
            return [f"{x} == {levels[0]!r}"]
        return enclosed(f"{x} in {{", separated([repr(level) for level in levels]), "}") if levels else ["False"]

    def negated(self, condition: list[str]) -> list[str]:
        return enclosed("not (", condition, ")")

    def total(self, split: Linear) -> list[str]:
        if len(split.terms) <= LONGEST_SUM:
            return super().total(split)
        return enclosed("add(", separated([self.product(t.weight, self.operand(t)) for t in split.terms]), ")")

    def test(self, condition: list[str], width: int) -> list[str]:
        lines = wording.wrap(condition, width)
        return [f"if {lines[0]}:"] if len(lines) == 1 else ["if (", *(INDENT + line for line in lines), "):"]


def render(model: Model, name: str) -> str:
    syntax = Python(model)
    levels = [
        f"{constant}: { ({key: feature.levels[code] for key, code in feature.codes.items()})!r}"
        for constant, feature in syntax.used
        if isinstance(feature, CategoricalFeature)
    ]
    probabilities = [f"{i}: [{', '.join(map(decimal, leaf.probabilities))}]" for i, leaf in model.leaves.items()]
    longest = max((len(split.terms) for split in model.splits if isinstance(split, Linear)), default=0)
    # The docstring comes first: in a comment on the first two lines, "coding:" in a name would set the encoding.
    heading = "\n".join(f"# {line}" for line in wording.heading(model))
    positions = "".join(f"{constant} = {i}\n" for i, constant in syntax.positions.items())
    tree = syntax.body(lambda node, leaf: f"return {model.classes[leaf.label]!r}, {node}  # {wording.support(leaf)}")
    reading = 'array("f", [float(value)])[0]'
    runtime = RUNTIME % (f"_code({reading}, *_SCALES[i])" if model.quantized else reading)
    scales = [f"{constant}: ({f.scale!r}, {f.offset!r})" for constant, f in syntax.used if f.kind == "numeric"]
    coding = f"{CODE}\n\n_SCALES = {block('{}', scales)}" if model.quantized else "\n"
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


{runtime}{FILL if longest else ""}{ADD if longest > LONGEST_SUM else ""}{coding}
_USED = {model.used_features}
_LEVELS = {block("{}", levels)}
_PROBABILITIES = {block("{}", probabilities)}
'''
