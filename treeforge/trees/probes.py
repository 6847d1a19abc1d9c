"""Rows that put an export to the test: they reach every reachable leaf, and lie on and beside every boundary."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from treeforge.dataset import Floats
from treeforge.trees.regions import Path, follows, witness
from treeforge.trees.routing import total
from treeforge_schemas import Branch, CategoricalFeature, Feature, Linear, Model, Split, Term
from treeforge_schemas.model import mentions

ODD_NUMBERS = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, 3.4e38, -3.4e38)
SEEDS = 4  # rows for each node, from which its probes are made
RANDOM_ROWS = 2_000
MOST_TERMS = 8  # of a sum, that are probed one by one


def probe_columns(model: Model) -> Floats:
    """float32 [features, rows]. A category is its code, or NaN for missing and unseen values."""
    rng, features = np.random.default_rng(0), model.features
    pool = np.array([_random(feature, rng) for feature in features], np.float32)
    probes = [pool]
    stack: list[tuple[int, Floats, Path]] = [(0, pool, [])]
    while stack:
        index, arrivals, path = stack.pop()
        if (abs(arrivals) > 1e38).any(axis=0).all():  # none, or only extreme ones
            arrivals = np.hstack([witness(features, path, pool[:, :1]), arrivals])
            probes.append(arrivals[:, :1])
        if not arrivals.size or not isinstance(node := model.nodes[index], Branch):
            continue
        split, seeds = node.split, arrivals[:, :SEEDS]
        near = np.hstack([seeds, *_edges(split, features, seeds)])
        if split.kind != "category" and follows(path, features, near).shape[1] < seeds.shape[1] + 3:
            near = np.hstack([near, *_edges(split, features, witness(features, path, seeds[:, :1], on=split))])
        near = np.hstack([near, *_oddities(split, features, seeds[:, :1])])
        probes.append(near)
        arrivals = np.hstack([arrivals[:, :RANDOM_ROWS], follows(path, features, near)])
        for child, answer in ((node.yes, True), (node.no, False)):
            stack.append((child, follows([(split, answer)], features, arrivals), [*path, (split, answer)]))
    return np.hstack(probes)


def _random(feature: Feature, rng: np.random.Generator) -> Floats:
    if isinstance(feature, CategoricalFeature):
        return rng.choice([*range(len(feature.levels)), np.nan], RANDOM_ROWS)
    values = rng.uniform(feature.min, feature.max, RANDOM_ROWS)
    values[1:] = np.where(rng.random(RANDOM_ROWS - 1) < 0.02, np.nan, values[1:])
    return values


def _changed(rows: Floats, feature: int, values: Floats | float) -> Floats:
    rows = rows.copy()
    rows[feature] = values
    return rows


def _oddities(split: Split, features: list[Feature], seed: Floats) -> Iterator[Floats]:
    """The seed with each column in turn at each of its levels, or at the numbers that break careless code."""
    for k, part in enumerate(mentions(split)):
        if isinstance(feature := features[part.feature], CategoricalFeature):
            values = [*range(len(feature.levels)), np.nan]
        else:
            values = list(ODD_NUMBERS if k < MOST_TERMS else ODD_NUMBERS[:1])
        yield _changed(seed.repeat(len(values), axis=1), part.feature, np.array(values))


def _edges(split: Split, features: list[Feature], seeds: Floats) -> Iterator[Floats]:
    """The seeds moved onto the boundary, and one float32 step to either side of it."""
    if split.kind == "category":
        return
    terms = split.terms if isinstance(split, Linear) else [Term(feature=split.feature, weight=1)]
    numeric = [term for term in terms if term.levels is None]

    def solved(rows: Floats, term: Term) -> Floats:
        rest = total(terms, features, _changed(rows, term.feature, 0), np.arange(rows.shape[1]))
        return _changed(rows, term.feature, (split.threshold - rest) / term.weight)

    with np.errstate(all="ignore"):
        moves = [(solved(seeds, term), term) for term in numeric[:MOST_TERMS]]
        # With a second column near zero, its steps are tiny, and the sum comes within a rounding error of a tie.
        for coarse, fine in permutations(numeric[:3], 2):
            moves.append((solved(solved(_changed(seeds, fine.feature, 0), coarse), fine), fine))
        # A missing value beside the boundary tests its stand-in.
        for k, term in enumerate(numeric if len(numeric) > 1 else []):
            moves.append((solved(_changed(seeds[:, :1], term.feature, np.nan), numeric[k - 1]), numeric[k - 1]))
        for rows, term in moves:
            yield rows
            for side in (-np.inf, np.inf):
                yield _changed(rows, term.feature, np.nextafter(rows[term.feature], np.float32(side)))
