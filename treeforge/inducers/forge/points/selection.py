"""Stepwise selection of terms. Near its minimum the loss is quadratic, so each step is one of least squares."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.inducers.forge.points.fit import START, Entry, Fit

MOST_ROUNDS = 20
LEAST_BATCH = 4  # terms added before the next refit; or half as many as there are
SURPRISE = 2.5  # times the squared weights that the prior expects; selection alone inflates them about twofold
PRIOR_ROUNDS, PRIOR_STEP = 4, 3  # the ridge can end 81 times weaker, and so still keeps separable rows' weights finite
LINES_A_ROW = 0.6  # with more, the residuals of a full regression would not show the noise
LOOSE = 1e-7  # of the ridge, so that nearly equal columns can take large and opposite weights
LEAST_ROWS = 4  # that a term below the root must tell apart; among so many candidates, one fits any stray row
NORM_ERROR = 1e-4  # the share of a norm that may be float32's rounding
LEAST_PROGRESS = 0.1  # nats


def select(fit: Fit, out_of_time: Callable[[], bool], rounds: int = MOST_ROUNDS) -> Fit:
    """Add terms and drop others, for as long as that lowers the cost. A ramp's ends move by such an exchange."""
    for _ in range(0 if fit.is_exact else rounds):
        if not (entries := best_entries(fit, max(LEAST_BATCH, len(fit.entries) // 2))):
            break
        before, fit = fit.cost, pruned(fit.with_entries(entries))
        if fit.cost > before - LEAST_PROGRESS or out_of_time():
            break
    return fit


def with_fitting_prior(fit: Fit, out_of_time: Callable[[], bool]) -> Fit:
    """Weaken the ridge where the weights are far larger than it expects, as when the classes hardly overlap."""
    for _ in range(PRIOR_ROUNDS):
        ridges, weights = fit.ridges[fit.is_term], fit.solution.weights[fit.is_term]
        determined = 1 - ridges * np.linalg.inv(fit.solution.hessian).diagonal()[fit.is_term]
        if ridges @ weights**2 <= SURPRISE * determined.sum() or out_of_time():
            break
        problem = replace(fit.problem, ridges=fit.problem.ridges / PRIOR_STEP)
        fit = select(Fit.of(problem, fit.nodes[0]), out_of_time)  # afresh, since a strong ridge favours stacked ramps
    return fit


def straight(additive: Fit) -> Fit | None:
    """A straight line for every column, pruned. None if there are too few rows for that.

    It finds what no first term shows: many small effects, or the difference of two columns that nearly agree.
    """
    problem, lines = additive.problem, additive.problem.basis.lines
    if not 0 < len(lines) <= LINES_A_ROW * problem.sample.multiplicity.sum():
        return None
    one_table = problem.caps._replace(total_terms=min(problem.caps.total_terms, problem.caps.table_terms))
    loose = Fit.of(replace(problem, ridges=problem.ridges * LOOSE, caps=one_table), additive.nodes[0])
    fit = pruned(loose.with_entries([Entry(0, line) for line in lines]).with_own_noise()).with_own_noise()
    expected = float(fit.ridges[fit.is_term] @ fit.solution.weights[fit.is_term] ** 2) / LOOSE  # by the usual prior
    ridges = problem.ridges * min(1, (fit.n_terms + 1) / (expected + 1))
    return fit.under(replace(fit.problem, ridges=ridges, caps=problem.caps))


def best_entries(fit: Fit, most: int) -> list[Entry]:
    """Orthogonal least squares, under the loss's curvature.

    With all weights refitted, a candidate gains `slope**2 / (2 * norm)`. Its slope is its inner product with the
    residuals, and its norm is that of its part outside the span of the entries. Each choice updates both for all.
    """
    problem, solution = fit.problem, fit.solution
    whitening = np.linalg.solve(np.linalg.cholesky(solution.hessian), np.eye(len(fit.entries)))
    directions = whitening.astype(np.float32) @ fit.matrix
    overlaps = fit.sums.overlaps((directions * solution.curvatures).T)
    slopes, ridges = fit.sums.products(solution.residuals[:, None])[..., 0], problem.ridges[:, None]
    whole_norms = fit.sums.squared_norms(solution.curvatures)
    least_norms = ridges + NORM_ERROR * whole_norms
    norms = np.maximum(whole_norms + ridges - overlaps.squared_lengths(), least_norms)
    penalties = problem.term_penalties(fit.sums)
    penalties[:, 1:][fit.sums.varying_rows[:, 1:] < LEAST_ROWS] = np.inf
    chosen: list[Entry] = []
    most = max(0, min(most, problem.caps.total_terms + LEAST_BATCH - fit.n_terms))
    # The direction that each choice adds, and every candidate's overlap with it.
    newer, newer_overlaps = np.empty((most, len(problem.sample)), np.float32), np.empty((most, *norms.shape))
    for count in range(most):
        gains = np.where(problem.signs[:, None] * slopes < 0, 0, slopes**2 / (2 * norms)) - penalties
        _rule_out(gains, [*fit.entries, *chosen], problem.caps.table_terms)
        best = np.unravel_index(gains.argmax(), gains.shape)
        if not gains[best] > 0:
            break
        entry = Entry(node=int(best[1]), candidate=int(best[0]))
        chosen.append(entry)
        outside = fit.values_of(entry) - overlaps.of(entry.candidate, entry.node) @ directions
        outside -= newer_overlaps[:count, entry.candidate, entry.node].astype(np.float32) @ newer[:count]
        length = math.sqrt(max(norms[best], solution.curvatures @ outside**2))  # rounding may have shrunk the norm
        newer[count] = outside / length
        newer_overlaps[count] = overlap = fit.sums.products((newer[count] * solution.curvatures)[:, None])[..., 0]
        slopes, norms = slopes - overlap * slopes[best] / length, np.maximum(norms - overlap**2, least_norms)
    return chosen


def _rule_out(gains: Floats, entries: list[Entry], table_terms: int) -> None:
    """What is in a table already, and everything for a table that is full."""
    nodes, candidates = np.array([entry for entry in entries if entry.candidate != START], int).reshape(-1, 2).T
    gains[candidates, nodes] = -np.inf
    gains[:, np.bincount(nodes, minlength=gains.shape[1]) >= table_terms] = -np.inf


def pruned(fit: Fit) -> Fit:
    """Without the terms that do not earn their penalty, have a forbidden sign or exceed the cap. Refitting can turn a
    sign, so this repeats until nothing goes."""
    while True:
        weights, covariance = fit.solution.weights.copy(), np.linalg.inv(fit.solution.hessian)
        kept, is_term, penalties = np.ones(len(weights), bool), fit.is_term, fit.penalties
        signs = fit.problem.signs[[entry.candidate for entry in fit.entries]]
        excess = fit.n_terms - fit.problem.caps.total_terms
        while (open_terms := kept & is_term).any():
            worth = weights**2 / (2 * np.where(kept, covariance.diagonal(), 1)) - penalties
            worth = np.where(open_terms, np.where(signs * weights < 0, -np.inf, worth), np.inf)
            if worth[weakest := worth.argmin()] > 0 and np.count_nonzero(~kept) >= excess:
                break
            shares = covariance[weakest] / covariance[weakest, weakest]
            weights, covariance = (
                weights - shares * weights[weakest],
                covariance - np.outer(shares, covariance[weakest]),
            )
            kept[weakest] = False
        if kept.all():
            return fit
        fit = fit.only(kept, weights)
