"""One restart: grow too large a soft tree, fit its gates together, prune it, and grow again from the best size."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.inducers.forge import intervals
from treeforge.inducers.forge.augmentation import SMALL
from treeforge.inducers.forge.fitting import (
    AFTER_GROWING,
    AFTER_PRUNING,
    GENTLE,
    RELAXED,
    SETTLING,
    SHARPENING,
    Fitted,
    Fitter,
    Schedule,
)
from treeforge.inducers.forge.growth import grow
from treeforge.inducers.forge.padding import padded_leaves
from treeforge.inducers.forge.problem import Problem
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor

# Rounds of growing and pruning. Those past the least run only while the tree is growing.
LEAST_ROUNDS, MOST_ROUNDS = 3, 6
LEAST_SMALL_ROUNDS = 2  # on a small sample, where a third gains nothing on new rows
GROWING = 1.15  # times the leaves of the best tree before, plus one
FIRST_LEAVES_A_CLASS = 3  # or `FIRST_LEAVES` times the root of the rows, if that is more
FIRST_LEAVES = 0.25
OVERGROWTH = 1.5  # times the best tree's leaves, or the cap, which leaves pruning something to choose from
PROMISING_LEAVES = 16  # a tree that grows past these seldom stops early
MOST_SPARE = 56  # leaves past the cap, since a fit takes time in the square of the leaves
KEPT_TERMS = 0.6  # of a gate's terms, at each step down to a cap; the others then adjust before the next choice
DROPPED_EXCESS = 0.3  # of the terms over the cap on all of them, at each step, for the same reason
PATIENCE = 2  # leaf penalties by which the cost may exceed the best before pruning gives up
NOISE = 0.01  # or this share of it, by which the last steps' luck can move it
FITTING_SHARE = 0.9  # of a time limit; the rest is for hardening and counting
LEAVES_A_DROP = 16  # each step of pruning drops one leaf in so many, or more; so few hardly affect each other


def _cheaper(best: Fitted | None, other: Fitted) -> Fitted:
    return best if best and best.cost <= other.cost else other


class Restart:
    def __init__(self, problem: Problem, rng: np.random.Generator, device: int, monitor: Monitor) -> None:
        self.problem, self.rng, self.monitor = problem, rng, monitor
        self.fitter = Fitter(problem, device, partial(monitor.spent, FITTING_SHARE))
        self.history: list[float] = []  # after each round, minus the best cost a row

    def search(self, oblique: bool, on_round: Callable[[float], None]) -> Fitted | None:
        """None when no split gains anything. `oblique` lets the first growth mix columns; later ones always may."""
        problem, best = self.problem, None
        total_weight = float(problem.sample.weights.sum())
        tree = SoftTree.single_leaf(problem.width)
        wanted = max(FIRST_LEAVES_A_CLASS * problem.sample.n_classes, int(FIRST_LEAVES * total_weight**0.5))
        most = min(int(OVERGROWTH * problem.max_leaves), problem.max_leaves + MOST_SPARE)
        least = LEAST_ROUNDS if len(problem.design.sample) > SMALL else LEAST_SMALL_ROUNDS
        for rounds in range(1, MOST_ROUNDS + 1):
            tree = self._grown(tree, padded_leaves(min(wanted, most)), oblique or rounds > 1)  # padding comes free
            if tree.n_leaves == 1:
                return None
            fitted = self._prune(self._cap_terms(self.fitter.fit(tree, AFTER_GROWING) or Fitted.as_grown(tree)))
            growing = not best or (fitted.cost < best.cost and fitted.tree.n_leaves > GROWING * best.tree.n_leaves + 1)
            best = _cheaper(best, fitted)
            if math.isfinite(best.cost):
                self.history.append(-best.cost / total_weight)
            on_round(rounds / (max(least, rounds) + 0.5))
            if self.monitor.spent(SEARCH_SHARE) or (rounds >= least and not growing):
                break
            tree, wanted = best.tree, int(OVERGROWTH * best.tree.n_leaves)
        return best

    def add_intervals(self, fitted: Fitted) -> Fitted:
        """Split off intervals for as long as they lower the cost."""
        problem = self.problem
        if problem.room(fitted.tree) < 1 or self.monitor.spent(SEARCH_SHARE):
            return fitted
        bins = intervals.bin_columns(problem.sample)
        while not self.monitor.spent(SEARCH_SHARE) and (tree := intervals.add_intervals(problem, bins, fitted.tree)):
            larger = self.fitter.refit(tree, GENTLE)
            if not larger or larger.cost >= fitted.cost:
                break
            fitted = larger
        return fitted._replace(tree=problem.widened(fitted.tree))

    def polish(self, fitted: Fitted, sharpen: bool) -> SoftTree:
        """Settle the weights, drop terms that are not worth their penalty, and refit the rest.

        `sharpen` adds a fit on a loss near the error rate, which only many rows can steer.
        """
        problem = self.problem
        fitted = self.fitter.refit(fitted.tree, SETTLING) or fitted
        for share in (0.5, 1):  # in two stages, since dropping one of two like columns makes the other salient
            fitted = self._keep_terms(fitted, GENTLE, problem.max_terms, share * problem.term_penalties)
        for schedule in (RELAXED, SHARPENING) if sharpen else (RELAXED,):
            fitted = self.fitter.fit(fitted.tree, schedule, free=fitted.tree.planes != 0) or fitted
        return fitted.tree

    def _grown(self, start: SoftTree, n_leaves: int, oblique: bool) -> SoftTree:
        """Meanwhile the kernel is compiled for the final size, and for the one that pruning is likely to bring."""
        tree, sizes = start, (n_leaves, padded_leaves(int(n_leaves / OVERGROWTH)))
        for tree in grow(self.problem, start, n_leaves, oblique, self.rng, self.monitor):
            for size in sizes if tree.n_leaves > PROMISING_LEAVES else ():
                self.fitter.begin_compiling(tree, size)
        return tree

    def _prune(self, fitted: Fitted) -> Fitted:
        """Drop the weakest leaves or terms and refit, again and again; give the cheapest tree within the caps."""
        problem, best = self.problem, None
        while math.isfinite(fitted.cost):
            tree, starved = fitted.tree, problem.starved(fitted.tree)
            if problem.room(tree) >= 0 and (tree.n_leaves == 2 or not starved.any()):
                best = _cheaper(best, fitted)
                past_best = fitted.cost > best.cost + max(PATIENCE * problem.penalties.leaf, NOISE * best.cost)
                if tree.n_leaves == 2 or past_best or self.monitor.spent():
                    return best
            worth = np.where(starved, -np.inf, self._leaf_worth(fitted))
            if (weak := self._weakest_terms(fitted, worth)).any():
                smaller = tree.restricted(~weak)
            else:
                smaller = tree.without(self._weakest_leaves(tree, worth))
            fitted = self.fitter.refit(smaller, AFTER_PRUNING) or fitted._replace(cost=math.inf)
        return best or fitted

    def _leaf_worth(self, fitted: Fitted) -> Floats:
        """The rise in cost if each leaf were removed."""
        gates, sides = fitted.tree.parents()
        return fitted.removal_cost[sides, gates] - self.problem.penalties.of_each_leaf(fitted.tree.labels)

    def _weakest_leaves(self, tree: SoftTree, worth: Floats) -> Ints:
        """Half of those that do not pay, or of those over the cap; and at least a few."""
        gates, _ = tree.parents()
        order = np.argsort(worth, kind="stable")
        order = order[np.sort(np.unique(gates[order], return_index=True)[1])]  # never both sides of a gate
        unpaid, over_cap = int((worth[order] < 0).sum()), tree.n_leaves - self.problem.max_leaves
        few = max(1, tree.n_leaves // LEAVES_A_DROP)
        count = max((unpaid + 1) // 2, over_cap // 2, min(few, over_cap) if over_cap > 0 else few)
        return order[: min(count, tree.n_leaves - 2)]

    def _weakest_terms(self, fitted: Fitted, leaf_worth: Floats) -> Mask:
        """Some of those over the cap on all terms, unless removing a leaf would free terms at less cost for each."""
        problem, tree = self.problem, fitted.tree
        excess = int(tree.n_terms.sum()) - problem.max_total_terms
        if excess <= 0 or tree.n_leaves > problem.max_leaves:
            return np.zeros(tree.planes.shape, bool)
        saliency = np.where(tree.planes != 0, fitted.saliency, -1)
        saliency[:, -1] = -1  # the bias is no term
        is_spare = (saliency >= 0) & (np.argsort(np.argsort(-saliency)) > 0)  # every gate keeps its best
        worth = np.where(is_spare, saliency - problem.term_penalties, np.inf)
        freed = np.maximum(tree.n_terms[tree.parents()[0]], 1)
        rival = (leaf_worth / freed).min() if tree.n_leaves > 2 else np.inf
        ranks = np.argsort(np.argsort(worth, axis=None)).reshape(worth.shape)
        return np.asarray((ranks < math.ceil(DROPPED_EXCESS * excess)) & (worth < rival))

    def _cap_terms(self, fitted: Fitted) -> Fitted:
        max_terms = self.problem.max_terms
        while (terms := int(fitted.tree.n_terms.max())) > max_terms:
            fitted = self._keep_terms(fitted, AFTER_PRUNING, max(max_terms, int(KEPT_TERMS * terms)))
        return fitted

    def _keep_terms(self, fitted: Fitted, schedule: Schedule, most: int, least_saliency: Floats | float = 0) -> Fitted:
        """Keep each gate's most salient term, and up to `most` in all that are salient enough, and refit those."""
        saliency = fitted.saliency.copy()
        saliency[:, -1] = -1  # the bias is no term
        ranks = np.argsort(np.argsort(-saliency))
        kept = (ranks == 0) | ((ranks < most) & (saliency > least_saliency))
        tree = fitted.tree.restricted(kept)
        return self.fitter.fit(tree, schedule, free=kept) or fitted._replace(tree=tree, cost=math.inf)
