"""Choose the terms again, to imitate a teacher that is smooth and has every column.

Selection on noisy labels overrates the terms that it picks, and gives the rest nothing. A dense model with shrunken
curves does neither, and a sparse model that imitates it keeps most of its accuracy.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from treeforge.data.arrays import Floats, Ints, tally
from treeforge.inducers.forge.points.basis import Column
from treeforge.inducers.forge.points.fit import Fit
from treeforge.inducers.forge.points.problem import ROOT_START_RIDGE, START_RIDGE
from treeforge.inducers.forge.points.selection import pruned, select
from treeforge.inducers.forge.points.sums import NodeSums
from treeforge.objectives.loss import newton
from treeforge.trees.draft import Node

MOST_ROWS = 16_384  # with more, selection on the labels is reliable enough
MOST_WORK = 1e10  # rows times the square of the teacher's weights
LEAST_MODE = 0.01  # a column's modes with a smaller share of its largest variance are left out
RARE_VARIANCE = 0.004  # a term that varies less concerns too few rows for the modes to show it, and is kept as it is
FIRST_VARIANCE = 0.05  # of the prior on each column's modes
POOLING = 2.0  # degrees of freedom with which all columns' prior variance weighs on each one's
ROUNDS = 6  # of estimating those variances


def smoothed(fit: Fit, out_of_time: Callable[[], bool]) -> Fit:
    problem = fit.problem
    if len(problem.sample) > MOST_ROWS or fit.is_exact or out_of_time():
        return fit
    modes, owners = _modes(fit)
    if len(problem.sample) * len(modes) ** 2 > MOST_WORK:
        return fit
    answers = _teacher(fit, modes, owners, out_of_time)
    return fit if out_of_time() else select(pruned(fit.under(problem.with_exact_targets(answers))), out_of_time)


def _teacher(fit: Fit, modes: Floats, owners: Ints, out_of_time: Callable[[], bool]) -> Floats:
    """The answers of a ridge regression on every column's modes, beside the root's start and the deeper tables.

    Each column's prior variance is estimated from the data, by MacKay's rule.
    """
    problem, is_deep = fit.problem, np.array([entry.node > 0 for entry in fit.entries])
    kept = fit.matrix[~fit.is_term | is_deep | (fit.matrix.var(axis=1) < RARE_VARIANCE)]
    matrix = np.vstack([kept, modes])
    variances: Floats = np.full(owners.max() + 1, FIRST_VARIANCE)
    weights: Floats = np.zeros(len(matrix))
    for _ in range(ROUNDS):
        ridges = np.concatenate([[ROOT_START_RIDGE], np.full(len(kept) - 1, START_RIDGE), 1 / variances[owners]])
        solution = newton(problem.loss, matrix, problem.targets, problem.sample.multiplicity, ridges, weights)
        weights, determined = solution.weights, 1 - ridges * np.linalg.inv(solution.hessian).diagonal()
        freedoms, squares = tally(owners, determined[len(kept) :]), tally(owners, weights[len(kept) :] ** 2)
        pooled = squares.sum() / max(float(freedoms.sum()), 1e-6)
        variances = np.maximum((squares + POOLING * pooled) / (freedoms + POOLING), 1e-6)
        if out_of_time():
            break
    return np.asarray(problem.loss.expected(solution.scores), float)


def _modes(fit: Fit) -> tuple[Floats, Ints]:
    """[modes, rows]: the main directions of each column's prior; and the column of each."""
    basis, sample = fit.problem.basis, fit.problem.sample
    sums = NodeSums(fit.problem.blends, [Node(sample, fit.nodes[0].objective)])
    knot_shares = sums.by_leaf(sample.multiplicity[:, None] / sample.multiplicity.sum()).ravel()
    blocks = []
    for column, shares in zip(basis.columns, np.split(knot_shares, basis.first_knots[1:-1]), strict=True):
        sizes, directions = np.linalg.eigh(_prior(column, shares))
        main = sizes > LEAST_MODE * sizes.max()
        blocks.append(sparse.coo_array(directions[:, main] * np.sqrt(sizes[main])))
    at_knots = sparse.csr_array(sparse.block_diag(blocks), dtype=np.float32)
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return (at_knots.T @ sums.shares).toarray(), owners


def _prior(column: Column, shares: Floats) -> Floats:
    """The covariance of a column's curve at its knots: independent levels, or a random ramp plus a straight line."""

    def covariance(curves: Floats) -> Floats:
        centred = curves - (curves @ shares)[:, None]
        return centred.T @ centred

    def scaled(matrix: Floats) -> Floats:
        return np.asarray(matrix / np.sqrt(4 * shares @ matrix.diagonal() + 1e-9))

    if column.blends is None:
        return covariance(np.eye(len(shares)))
    straight = column.values[[len(shares) - 2]]  # the ramp from the first knot to the last
    return scaled(covariance(column.values) / len(column.values)) + scaled(covariance(straight)) / 4
