"""Rows that put an export to the test: they reach every reachable leaf, and lie on and beside every boundary."""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.runtime.contract import total
from treeforge.verification.regions import Path, follows, witness
from treeforge_schemas import Branch, CategoricalFeature, Feature, Model, NumericFeature, Split, Term, int16
from treeforge_schemas.model import mentions, terms_of

ODD_NUMBERS = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, 3.4e38, -3.4e38)
SEEDS = 4  # rows for each node, from which its probes are made
SEARCHED = 1_024  # codes to either side
RANDOM_ROWS = 2_000
MOST_TERMS = 8  # of a sum, that are probed one by one


def probe_columns(model: Model) -> Floats:
    """float32 [features, rows]. A category is its code, or NaN for missing and unseen values."""
    rng, features = np.random.default_rng(0), model.features
    pool = np.array([_random(feature, rng) for feature in features], np.float32)
    probes = [pool := np.rint(pool) if model.quantized else pool]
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
        if model.quantized:
            near = np.hstack([np.rint(near), *_whole_edges(split, features, np.rint(near[:, -2:]), np.rint(seeds))])
        near = np.hstack([near, *_oddities(split, features, seeds[:, :1])])
        probes.append(near)
        arrivals = np.hstack([arrivals[:, :RANDOM_ROWS], follows(path, features, near)])
        for child, answer in ((node.yes, True), (node.no, False)):
            stack.append((child, follows([(split, answer)], features, arrivals), [*path, (split, answer)]))
    return _readings(model, np.hstack(probes)) if model.quantized else np.hstack(probes)


def _readings(model: Model, codes: Floats) -> Floats:
    """For each code its least reading, and its greatest; and readings far out of range."""
    least, greatest = codes.copy(), codes.copy()
    for i, feature in enumerate(model.features):
        if isinstance(feature, NumericFeature) and feature.scale:
            with np.errstate(over="ignore"):
                least[i], above = (
                    (np.rint(codes[i]).astype(float) + feature.zero + half) * feature.scale for half in (-0.5, 0.5)
                )
                greatest[i] = np.nextafter(above.astype(np.float32), np.float32("-inf"))
    return np.hstack([least, greatest])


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


def _whole_edges(split: Split, features: list[Feature], *seeds: Floats) -> Iterator[Floats]:
    """Whole codes on both sides of the boundary, with two columns searched for the sums that come nearest to it."""
    if split.kind == "category":
        return
    terms = [term for term in terms_of(split) if term.levels is None][:3]
    for seed, solved, varied in product(np.hstack(seeds).T, terms, terms):
        shifts = np.arange(-SEARCHED, SEARCHED) if varied is not solved else np.zeros(1)
        rows = _changed(
            seed[:, None].repeat(len(shifts), 1), varied.feature, np.nan_to_num(seed[varied.feature]) + shifts
        )
        everyone = np.arange(len(shifts))
        rest = total(terms_of(split), features, _changed(rows, solved.feature, 0), everyone)
        exact = np.nan_to_num((split.threshold + 0.5 - rest) / solved.weight)
        for whole in (np.floor(exact), np.ceil(exact)):
            best = [(abs(whole - exact) + (abs(whole) > int16.MOST)).argmin()]
            yield _changed(rows[:, best], solved.feature, whole[best].clip(-int16.MOST, int16.MOST))


def _edges(split: Split, features: list[Feature], seeds: Floats) -> Iterator[Floats]:
    """The seeds moved onto the boundary, and one float32 step to either side of it."""
    if split.kind == "category":
        return
    terms = terms_of(split)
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
