"""How models, splits and leaves read in plain words. Rules, diagrams and comments in code share it."""

from collections.abc import Iterable

from treeforge_schemas import (
    CategoricalFeature,
    Category,
    Feature,
    Leaf,
    Linear,
    Model,
    NumericFeature,
    Split,
    Term,
    Threshold,
    counted,
    digest,
    int16,
)
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import LARGEST, decimal

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart. Past its eight colours
# they repeat; every count also carries its class's name.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#666666")


def colour(label: int) -> str:
    return PALETTE[label % len(PALETTE)]


def number(value: float) -> str:
    return decimal(value).removesuffix(".0")


def count(value: float) -> str:
    """A number of rows, which row weights can make fractional."""
    return f"{value:,.1f}".removesuffix(".0")


def support(leaf: Leaf) -> str:
    return f"{count(leaf.counts[leaf.label])} of {count(sum(leaf.counts))} rows"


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
    return [visible(line) for line in lines]


def levels_of(model: Model, feature: int) -> list[str]:
    column = model.features[feature]
    return column.levels if isinstance(column, CategoricalFeature) else []


def numeric(model: Model, feature: int) -> NumericFeature:
    column = model.features[feature]
    assert isinstance(column, NumericFeature)
    return column


def title(feature: Feature) -> str:
    """What a condition calls a column. A quantized model compares a reading's code."""
    return f"code({visible(feature.name)})" if getattr(feature, "scale", None) else visible(feature.name)


def stand_ins(model: Model) -> str:
    """A sentence on what missing numbers count as; empty when the tree reads no number."""
    features = [model.features[i] for i in model.used_features]
    numbers = [f for f in features if isinstance(f, NumericFeature)]
    fills = ", ".join(f"{title(f)} = {number(f.fill)}" for f in numbers)
    codes = ", ".join(f"{title(f)} = ({visible(f.name)} - {f.offset!r}) / {f.scale!r}" for f in numbers if f.scale)
    coding = f" Rounded, and within ±{int16.MOST}: {codes.replace('- -', '+ ')}." if codes else ""
    return f"Unless marked otherwise, a missing number counts as: {fills}.{coding}" if fills else ""


def listed(model: Model, split: Category) -> tuple[list[str], bool]:
    """The levels on the side that missing and unseen values do not take, and whether that side is `yes`."""
    if split.missing == "no":
        return split.levels, True
    chosen = set(split.levels)
    return [level for level in levels_of(model, split.feature) if level not in chosen], False


def membership(name: str, levels: Iterable[str], inside: bool = True) -> str:
    shown = [visible(level) for level in levels]
    if len(shown) == 1:
        return f"{visible(name)} {'is' if inside else 'is not'} {shown[0]}"
    shown = [f'"{level}"' if "," in level else level for level in shown]
    return f"{visible(name)} {'in' if inside else 'not in'} {{{', '.join(shown)}}}"


def operand(model: Model, term: Term) -> str:
    feature = model.features[term.feature]
    return title(feature) if term.levels is None else f"[{membership(feature.name, term.levels)}]"


def summands(model: Model, split: Linear) -> list[str]:
    """The terms of a linear split, each with its sign, so that a line can break between them."""
    parts: list[str] = []
    for term in split.terms:
        sign = ("- " if parts else "-") if term.weight < 0 else ("+ " if parts else "")
        factor = "" if abs(term.weight) == 1 else f"{number(abs(term.weight))}*"
        parts.append(sign + factor + operand(model, term))
    return parts


def asks_if_missing(split: Threshold) -> bool:
    return split.threshold == LARGEST and split.missing == "yes"


def question(model: Model, split: Split, answer: bool = True) -> list[str]:
    """What holds for rows that give this answer, in pieces to join with spaces or line breaks."""
    if isinstance(split, Category):
        levels, side = listed(model, split)
        return membership(model.features[split.feature].name, levels, side == answer).split(" ")
    if isinstance(split, Threshold) and asks_if_missing(split):
        return [title(model.features[split.feature]), "is missing" if answer else "is present"]
    left = [title(model.features[split.feature])] if isinstance(split, Threshold) else summands(model, split)
    return [*left, f"{'>' if answer else '<='} {number(split.threshold)}"]


def answer(model: Model, split: Split, side: str) -> str:
    """An edge's label. It names missing values where they part ways with their stand-in."""
    if isinstance(split, Threshold) and split.missing == side and not asks_if_missing(split):
        stand_in_says_yes = numeric(model, split.feature).fill > split.threshold
        if stand_in_says_yes != (side == "yes"):
            return f"{side}, or missing"
    return side


def wrap(pieces: Iterable[str], width: int) -> list[str]:
    """Lines of about `width` characters that break only between pieces."""
    lines: list[str] = []
    for piece in pieces:
        if lines and len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines
