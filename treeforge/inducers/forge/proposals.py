"""The gate that growth proposes for a leaf: on one column, on a linear discriminant, or a frozen split."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import first_of_each_class
from treeforge.inducers.forge import penalties
from treeforge.inducers.forge.problem import Problem
from treeforge.objectives.classes import rows_a_weight
from treeforge.objectives.objective import Objective
from treeforge.trees import axis
from treeforge.trees.draft import Node

LEAST_LOSS = 0.5  # a node that gets less than half a row wrong is left alone
SCREENED_ROWS = 512  # enough to rank directions
SCREENED_QUANTILES = 1 / (1 + np.exp(np.linspace(4.4, -4.4, 19)))  # denser in the tails, where small classes lie
SCREENED_TOGETHER = 64  # columns, which stay in cache
LARGE_NODE = 2_048  # rows, above which a cut is worth placing on more of them
SCANNED_ROWS = 4_096  # that many

# The exact search for a split on one column is slow, so it sees only a few features.
SCANNED_COLUMNS = 4  # the best in screening, at a large node
SCANNED_IRREGULAR = 8  # drawn from those with categories or missing values, which screening misjudges
FREEZING_GAIN = 3.0  # nats by which such a split must beat its nearest plane, since a frozen split cannot be tuned

DISCRIMINANT_COLUMNS = 96  # the best in screening; solving takes time in the cube of their number
DISCRIMINANT_CLIP = 20  # spreads; keeps an outlier from steering the regression
RIDGE, RELATIVE_RIDGE = 2.0, 0.01  # for nodes of few rows, and for columns that nearly repeat each other
LARGE_CLASSES = 8  # that each get a discriminant against the rest

# A new gate is soft, so that the fit can still move it, unless a steeper one is clearly likelier.
SOFT_LOG_ODDS = 2.0  # at a near row's distance from the cut
NEAR_TENTHS = 3  # of the rows are that near or nearer
STEEPEST_SOFT = 20  # log odds for each spread, for when many rows lie on the cut
STEEPENINGS = np.array([1, 3, 10, 30], np.float32)
CLEARLY = 3.0  # nats, and as many again for each `CLEARLY_SCALE` nats that the cut gains
CLEARLY_SCALE = 30
LEAST_SHARE = 1e-3  # of a class on one side of a cut, which bounds what a stray row costs

TINY = 1e-20


class Proposal(NamedTuple):
    gain: float  # the fall in impurity
    plane: Floats
    centre: Floats


class Subsample(NamedTuple):
    """Rows that stand for a whole node."""

    rows: Ints
    x: Floats  # [rows, width]
    weights: Floats  # [classes present, rows], which add up to the node's weight
    fills: Floats | None  # about the share of a least leaf that each row stands for


def propose(
    problem: Problem, node: Node, oblique: bool, rng: np.random.Generator, hurried: Callable[[], bool]
) -> Proposal | None:
    """Screen single columns and discriminants on a few rows and cuts, then place the best exactly.

    In a hurry, a large node's cut is placed on those few rows too.
    """
    if node.loss < LEAST_LOSS or not node.sample.fills_leaf(node.size / 2):
        return None
    few = _subsample(problem, node, SCREENED_ROWS, rng)
    centre = few.weights.sum(0) @ few.x / few.weights.sum()
    columns = np.ascontiguousarray((few.x - centre)[:, problem.design_columns].T)
    ranking = np.argsort(-_screen(columns, few.weights, node.objective), kind="stable")
    directions = _directions(problem, columns, few.weights, ranking, oblique)

    features: set[int] = set()
    if node.weight > LARGE_NODE and not hurried():
        few = _subsample(problem, node, SCANNED_ROWS, rng)
        features = set(problem.feature_of[ranking[:SCANNED_COLUMNS]].tolist())
    features.update(rng.permutation(problem.irregular_features)[:SCANNED_IRREGULAR].tolist())
    proposal = _gate_along(directions, few, centre, node.objective)
    exact = axis.best_split(node.scaled_down(few.rows), sorted(features), hurried) if features else None
    gain_to_beat = proposal.gain if proposal else 0
    return (exact and _exact_split(problem, node, exact, few, centre, gain_to_beat)) or proposal


def _subsample(problem: Problem, node: Node, most: int, rng: np.random.Generator) -> Subsample:
    """About `most` rows from a random start, with rare classes spared."""
    rows = node.rows
    stands_for: Floats = np.ones(1)
    if len(rows) > most:
        rows = np.roll(rows, rng.integers(len(rows)))  # they are already shuffled
        chosen, stands_for = first_of_each_class(node.sample.labels[rows], most)
        rows = rows[chosen]
    weights = node.objective.row_statistics(node.sample, rows) * stands_for
    weights = weights * node.weight / (weights.sum() + TINY)
    sample, fills = node.sample, None
    if sample.min_leaf_rows:
        fills = axis.leaf_fills(sample, weights.sum(0) * rows_a_weight(sample)[sample.labels[rows]])
    return Subsample(rows=rows, x=problem.matrix[rows], weights=weights.astype(np.float32), fills=fills)


def _screen(projections: Floats, weights: Floats, objective: Objective) -> Floats:
    """The impurity that each projection [count, rows] removes at the best of a few cuts."""
    if len(projections) > SCREENED_TOGETHER:
        parts = np.array_split(projections, len(projections) // SCREENED_TOGETHER + 1)
        return np.concatenate([_screen(part, weights, objective) for part in parts])
    n_rows = projections.shape[1]
    cuts = np.sort(projections, axis=1)[:, (SCREENED_QUANTILES * n_rows).astype(np.intp)]
    is_above = (projections[:, None] > cuts[:, :, None]).reshape(-1, n_rows).astype(np.float32)
    whole, above = weights.sum(1), (weights @ is_above.T).T
    gains = objective.impurity(whole) - objective.impurity(above) - objective.impurity(np.maximum(whole - above, 0))
    return np.asarray(gains.reshape(len(cuts), -1).max(1))


def _directions(problem: Problem, columns: Floats, weights: Floats, ranking: Ints, oblique: bool) -> Floats:
    """[1 or 2, width]: the best column and, if `oblique`, the best discriminant of the leading columns."""
    mixes = oblique and len(weights) > 1
    directions = np.zeros((2 if mixes else 1, problem.width), np.float32)
    directions[0, problem.reserved + ranking[0]] = 1
    if mixes:
        leading = ranking[:DISCRIMINANT_COLUMNS]
        discriminants = _discriminants(columns[leading], weights, problem.max_terms)
        gains = _screen(discriminants @ columns[leading], weights, problem.objective)
        directions[1, problem.reserved + leading] = discriminants[gains.argmax()]
    return directions


def _discriminants(columns: Floats, weights: Floats, max_terms: int) -> Floats:
    """Unit directions [count, columns], from ridge regressions of groupings of the classes on centred columns."""
    columns = columns.clip(-DISCRIMINANT_CLIP, DISCRIMINANT_CLIP)
    gram = ((columns * weights.sum(0)) @ columns.T).astype(float)
    gram[np.diag_indices_from(gram)] += RIDGE + RELATIVE_RIDGE * gram.diagonal()
    class_sums, class_sizes = columns @ weights.T, weights.sum(1)
    fits = np.linalg.solve(gram, class_sums)  # of each class against the rest
    if len(class_sizes) > 2:
        between_classes = class_sums.T @ fits / np.sqrt(np.outer(class_sizes, class_sizes))
        class_scores = np.linalg.eigh(between_classes)[1][:, -2:] / np.sqrt(class_sizes)[:, None]
        fishers, two_groups = fits @ class_scores, fits @ np.sign(class_scores)
        fits = np.hstack([fishers, two_groups, fits[:, np.argsort(-class_sizes)[:LARGE_CLASSES]]])
    directions = fits.T
    influence_ranks = np.argsort(np.argsort(-abs(directions) * np.sqrt(gram.diagonal())))
    directions *= influence_ranks < max_terms
    return np.asarray(directions / (np.linalg.norm(directions, axis=1, keepdims=True) + TINY), np.float32)


def _exact_split(
    problem: Problem, node: Node, found: axis.ScoredSplit, few: Subsample, centre: Floats, gain_to_beat: float
) -> Proposal | None:
    """A split on one column as its nearest plane or, if that is much worse, frozen."""
    gain = found.score * node.weight - penalties.of_levels(node.sample.features[found.split.feature])
    if not gain > gain_to_beat:
        return None
    nearest = _gate_along(problem.nearest_plane(found.split)[None], few, centre, node.objective)
    if (not nearest or gain > nearest.gain + FREEZING_GAIN) and (plane := problem.freeze(found.split)) is not None:
        return Proposal(gain=gain, plane=plane, centre=centre)
    return nearest if nearest and nearest.gain > gain_to_beat else None


def _gate_along(directions: Floats, few: Subsample, centre: Floats, objective: Objective) -> Proposal | None:
    """The best cut along any of these directions, as a gate."""
    projections = directions @ few.x.T
    cuts = axis.best_cuts(projections, few.weights, objective, few.fills)
    best = int(cuts.score.argmax())
    if not cuts.score[best] > 0:
        return None
    direction, cut = directions[best], cuts.below[best] / 2 + cuts.above[best] / 2
    gain = cuts.score[best] * few.weights.sum()
    plane = direction.copy()
    plane[-1] -= cut

    margins = projections[best] - cut
    slopes = _soft_slope(margins) * STEEPENINGS
    likelihoods = _log_likelihoods(margins, few.weights, slopes)
    nearly_best = likelihoods >= likelihoods.max() - CLEARLY * (1 + gain / CLEARLY_SCALE)
    softest = int(nearly_best.argmax())
    if softest > 0:  # only the rows near the cut matter to a steep gate, so its centre moves onto the cut
        centre = centre - direction * (centre @ plane) / (direction[:-1] @ direction[:-1])
    return Proposal(gain=float(gain), plane=plane * slopes[softest], centre=centre.astype(np.float32))


def _soft_slope(margins: Floats) -> float:
    rank = len(margins) * NEAR_TENTHS // 10
    near = np.partition(abs(margins), rank)[rank]
    return float(min(SOFT_LOG_ODDS / (near + 1e-9), STEEPEST_SOFT))


def _log_likelihoods(margins: Floats, weights: Floats, slopes: Floats) -> Floats:
    """Of the rows' classes, for a gate of each slope between two leaves with the hard sides' class shares."""
    row_weights, labels = weights.sum(0), weights.argmax(0)
    yes_shares, no_shares = (
        weights @ side / (row_weights @ side + TINY) + LEAST_SHARE for side in (margins > 0, margins <= 0)
    )
    p_yes = 0.5 + 0.5 * np.tanh(slopes[:, None] * margins / 2)  # the sigmoid, in a form that cannot overflow
    return np.asarray(np.log(p_yes * yes_shares[labels] + (1 - p_yes) * no_shares[labels]) @ row_weights)
