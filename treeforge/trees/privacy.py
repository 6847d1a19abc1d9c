"""Take out of a finished tree's description every value that it does not need, since any could identify a row."""

import re
from collections import defaultdict

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge_exporters import wording
from treeforge_schemas import CategoricalFeature, Category, Feature, Model, Node, NumericFeature, Reading, Term

# A few common levels stay even where the tree names none, so that a C program's enums survive retraining.
MOST_COMMON = 12
LEAST_ROWS = 5
LEAST_SHARE = 0.01
LEAST_COVER = 0.8  # the share of rows that those few must have; if they do not, the levels are more like names
# Nor do they stay if they look like an address, a number or name of a person, or their column is named for such.
PERSONAL = re.compile(r"@|\d{7}|\d\d[-. ]\d{2,4}[-. ]\d{3}|^\w+, \w+$|^[A-Z][a-z]+( [A-Z]\.?)? [A-Z][a-z]+$")
PEOPLE = re.compile(
    r"(?i)name|patient|person|client|customer$|user$|owner|author|doctor|mail|phone$|address|(\b|_)id$|ssn"
)


def minimised(model: Model, sample: Sample) -> Model:
    """A model that answers as this one does on every input."""
    named, used = _named_levels(model), set(model.used_features)
    features: list[Feature] = []
    for i, feature in enumerate(model.features):
        if i not in used:
            feature = feature.model_copy(update={"reading": Reading(position=feature.reading.position)})
        if isinstance(feature, CategoricalFeature):
            features.append(_with_fewer_levels(feature, _sizes(sample, i), named[i]))
        elif i in used:
            features.append(feature)
        else:
            features.append(NumericFeature(name=feature.name, min=0, max=0, fill=0, spread=1, reading=feature.reading))
    return model.changed(features=features, nodes=[_on_kept_levels(node, features) for node in model.nodes])


def _named_levels(model: Model) -> dict[int, set[str]]:
    """For each feature, the levels that the tree tells apart from an unknown one."""
    named = defaultdict(set)
    for mention in model.mentions:
        if isinstance(mention, Category):
            named[mention.feature].update(wording.listed(model, mention)[0])
        elif isinstance(mention, Term):
            levels = wording.levels_of(model, mention.feature) if mention.missing else mention.levels
            named[mention.feature].update(levels or ())
    return named


def _sizes(sample: Sample, index: int) -> Floats:
    known = ~np.isnan(column := sample.columns[index])
    sizes = np.bincount(column[known].astype(np.intp), sample.multiplicity[known])
    return np.append(sizes, sample.multiplicity[~known].sum())  # the last is for missing values


def _with_fewer_levels(feature: CategoricalFeature, sizes: Floats, named: set[str]) -> CategoricalFeature:
    size_of, present = dict(zip(feature.levels, sizes.tolist(), strict=False)), sizes[:-1].sum()
    largest = sorted(size_of, key=lambda level: -size_of[level])[:MOST_COMMON]
    common = [
        level
        for level in largest
        if size_of[level] >= max(LEAST_ROWS, LEAST_SHARE * present) and not PERSONAL.search(level)
    ]
    are_categories = sum(size_of[level] for level in common) >= LEAST_COVER * present and not PEOPLE.search(
        feature.name
    )
    kept = named.union(common if are_categories else ())
    # Levels that differ only in case stay or go together, or the one that stays would take the other's rows.
    folded = {level.casefold() for level in kept}
    levels = [level for level in feature.levels if level.casefold() in folded]
    aliases = {alias: level for alias, level in feature.reading.aliases.items() if level.casefold() in folded}
    rare = sum(size for level, size in size_of.items() if level.casefold() not in folded) / sizes.sum()
    reading = feature.reading.model_copy(update={"aliases": aliases})
    return feature.model_copy(update={"levels": levels, "rare_share": float(f"{rare:.2g}"), "reading": reading})


def _on_kept_levels(node: Node, features: list[Feature]) -> Node:
    """A level that is gone was on the side that unknown values take, so it need not be listed there."""
    if node.kind == "leaf" or not isinstance(node.split, Category):
        return node
    kept = set(getattr(features[node.split.feature], "levels", ()))
    split = node.split.model_copy(update={"levels": [level for level in node.split.levels if level in kept]})
    return node.model_copy(update={"split": split})
