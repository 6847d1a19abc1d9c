"""Split a leaf where its two sides want different points: another start, or another slope of some curve."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.points.fit import START, Entry, Fit
from treeforge.inducers.forge.points.selection import pruned, select
from treeforge.inducers.forge.points.sums import NodeSums
from treeforge.objectives.objective import Objective, Scores, Totals
from treeforge.trees import axis
from treeforge.trees.draft import Node

CURVES = 5  # the strongest, which are tried besides the whole score
FINALISTS = 3  # pairs of a leaf and a column, whose best split is found exactly
PROMISING = 0.8  # the share of a split's penalty that its estimated gain must reach, for it to be tried
FAILURES = 2  # tries that did not pay, after which the search ends
TRIAL_ROUNDS = 2  # of selection, in a split's new leaves
LEAST_ROWS = 20  # on each side, so that no handful of rows gets a table of its own
START_RIDGE, SLOPE_RIDGE = 1.0, 2.0  # keep a side with little curvature from promising much


class Slopes(Objective):
    """One Newton step for a side's start and its slope along a curve. The impurity is minus the gain of that step."""

    def __init__(self, fit: Fit, curve: Floats) -> None:
        residuals, curvatures = fit.solution.residuals, fit.solution.curvatures
        moments = residuals, curvatures, residuals * curve, curvatures * curve, curvatures * curve**2
        self.statistics = np.array([fit.problem.sample.multiplicity, *moments])

    def row_statistics(self, sample: Sample, rows: Ints) -> Floats:
        return self.statistics[:, rows]

    def totals(self, sample: Sample, rows: Ints) -> Floats:
        return np.asarray(self.statistics[:, rows].sum(axis=1))

    def weight(self, totals: Totals) -> Scores:
        return totals[..., 0]

    def impurity(self, totals: Totals) -> Scores:
        _, residual, curvature, residual_along, curvature_along, curvature_along_twice = np.moveaxis(totals, -1, 0)
        curvature = curvature + START_RIDGE
        slope = residual_along - residual * curvature_along / curvature
        norm = np.maximum(curvature_along_twice - curvature_along**2 / curvature, 0) + SLOPE_RIDGE
        return -(residual**2 / curvature + slope**2 / norm) / 2

    def loss(self, totals: Totals) -> Scores:
        return self.impurity(totals)

    def leaf_value(self, totals: Floats, prior: Floats | None) -> Floats:
        return totals[1:2] / (float(totals[2]) + START_RIDGE)

    def decision(self, value: Floats) -> float:
        return float(value[0])

    def gain(self, left: Totals, right: Totals) -> Scores:
        gains = self.impurity(left + right) - self.impurity(left) - self.impurity(right)
        return np.where(np.minimum(self.weight(left), self.weight(right)) >= LEAST_ROWS, gains, -np.inf)


class Proposal(NamedTuple):
    gain: float
    leaf: Node
    split: axis.AxisSplit


def grow(fit: Fit, features: set[int], out_of_time: Callable[[], bool], rival: float) -> Fit:
    """Try the most promising split on one of these features, keep it if it lowers the cost, and go on.

    It gives up once as many more such splits as the cap allows would not bring the cost below the `rival` one.
    """
    caps, tried, failures = fit.problem.caps, set[tuple[Node, int]](), 0
    while failures < FAILURES and len(fit.sums.leaves) < caps.leaves and fit.split_terms < caps.total_terms:
        if out_of_time() or not (proposal := _propose(fit, features, tried)):
            break
        tried.add((proposal.leaf, proposal.split.feature))
        cost = fit.cost  # while the leaf is still one
        if not (children := proposal.leaf.divide(proposal.split)):
            continue
        trial = fit._replace(sums=NodeSums(fit.problem.blends, [*fit.nodes, *children]))
        trial = select(pruned(trial.with_entries([Entry(len(fit.nodes), START)])), out_of_time, TRIAL_ROUNDS)
        if trial.cost < cost:
            fit = trial
            if trial.cost - (cost - trial.cost) * (caps.leaves - len(fit.sums.leaves)) > rival:
                break
        else:
            proposal.leaf.collapse()
            failures += 1
    return fit


def without_unpaid_splits(fit: Fit) -> Fit:
    """From the bottom up, remove the splits whose sides' points do not earn their penalties, or that break a cap."""
    problem = fit.problem
    while twigs := [node for node in fit.nodes if node.children and len(node.leaves()) == 2]:
        covariance = np.linalg.inv(fit.solution.hessian)
        worth, weakest = min(((_worth(fit, twig, covariance), twig) for twig in twigs), key=lambda one: one[0])
        if worth > 0 and len(fit.sums.leaves) <= problem.caps.leaves and fit.split_terms <= problem.caps.total_terms:
            break
        fit = fit.without_split(weakest)
    return pruned(fit)


def _worth(fit: Fit, twig: Node, covariance: Floats) -> float:
    """The rise in cost if the split were removed, and the other weights refitted."""
    below = np.array([fit.nodes[entry.node] in twig.children for entry in fit.entries])
    weights = fit.solution.weights[below]
    rise = weights @ np.linalg.solve(covariance[np.ix_(below, below)], weights) / 2
    return float(rise - fit.penalties[below].sum() - fit.problem.penalty_of(twig))


def _curves(fit: Fit) -> list[Floats]:
    """The score, and the points of the columns that vary it most; all centred."""
    strongest = sorted(fit.curves().values(), key=lambda curve: -curve.var())[:CURVES]
    return [curve - curve.mean() for curve in (fit.solution.scores, *strongest)]


def _propose(fit: Fit, features: set[int], tried: set[tuple[Node, int]]) -> Proposal | None:
    """Screen every leaf, column and curve at the knots, and place the few best splits exactly."""
    basis, leaves = fit.problem.basis, fit.sums.leaves
    objectives = [Slopes(fit, curve) for curve in _curves(fit)]
    sums = fit.sums.by_leaf(np.vstack([objective.statistics for objective in objectives]).T).astype(float)
    sums = sums.reshape(len(leaves), basis.n_knots, len(objectives), -1)
    screened = []
    for first, last, column in zip(basis.first_knots, basis.first_knots[1:], basis.columns, strict=False):
        knots = sums[:, first:last]
        sides = knots if column.blends is None else knots.cumsum(axis=1)[:, :-1]
        gains = objectives[0].gain(sides, knots.sum(axis=1, keepdims=True) - sides).max(axis=1)
        for leaf, by_curve in zip(leaves, gains, strict=True):
            if (
                column.feature in features
                and leaf.depth < fit.problem.caps.depth
                and (leaf, column.feature) not in tried
            ):
                screened.append((by_curve.max(), leaf, column.feature, objectives[by_curve.argmax()]))
    least, proposals = PROMISING * fit.problem.split_penalty, []
    for gain, leaf, feature, objective in sorted(screened, key=lambda one: -one[0])[:FINALISTS]:
        found = axis.best_split(Node(leaf.sample, objective, leaf.rows), [feature]) if gain > least / 3 else None
        if found and found.score > least:
            proposals.append(Proposal(found.score, leaf, found.split))
    return max(proposals, key=lambda proposal: proposal.gain, default=None)
