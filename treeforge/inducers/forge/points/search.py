"""The steps by which forge fits a score, in order. They are the same for a risk and for a number."""

import math
from dataclasses import replace

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.forge.points.fit import Fit
from treeforge.inducers.forge.points.leftovers import has_leftovers
from treeforge.inducers.forge.points.problem import CROWDED, IMITATING, Caps, Problem, problem_for
from treeforge.inducers.forge.points.selection import select, straight, with_fitting_prior
from treeforge.inducers.forge.points.smoothing import smoothed
from treeforge.inducers.forge.points.splitting import grow, without_unpaid_splits
from treeforge.inducers.forge.signs import signs_of
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.objectives.classes import Classes
from treeforge.objectives.loss import Loss
from treeforge.trees.draft import Node
from treeforge.trees.finishing import simplify

MOST_ROWS, MOST_CELLS = 65_536, 1 << 22  # of the rows that are searched, which bound time and memory
USUAL_LEAVES = 16  # that splitting adds; every node multiplies the candidates
NO_CAP = 10**6
PROBE_LEAVES = 4  # a risk that wants so many from plain splits may well do better on gates
ROWS_A_LEAF = 60  # of a random start
TURNS = 4  # more seldom lower the cost again
SPARE_TERMS = 100  # that a trial may hold before it is pruned, beyond those that would cost as much as its rival
SETTLED = 0.9  # a step that leaves more of a number's noise than this is not repeated


class Search:
    """Costs and class weights play no part in it, so that probabilities stay calibrated."""

    def __init__(self, given: Sample, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> None:
        self.options, self.rng, self.monitor = options, rng, monitor
        self.sample, self.signs = _unweighted(given), signs_of(options.monotonic_cst, given)
        most = max(min(MOST_ROWS, MOST_CELLS // max(len(given.usable), 1)), MOST_ROWS // 16)
        self.searched = (self.sample.augmented or self.sample).thinned(most)
        self.gates: Node | None = None  # the gate tree of the classes, once it has been sought
        self.caps = Caps(
            leaves=min(options.max_leaves or USUAL_LEAVES, USUAL_LEAVES),
            depth=options.depth_cap,
            table_terms=options.max_terms or NO_CAP,
            total_terms=options.max_total_terms or NO_CAP,
        )

    def out_of_time(self) -> bool:
        return self.monitor.spent(SEARCH_SHARE)

    def problem(self, targets: Floats, loss: Loss, capped: bool = True) -> Problem | None:
        """`targets` are those of the searched rows. None when no column offers a term."""
        uncapped = Caps(leaves=USUAL_LEAVES, depth=NO_CAP, table_terms=NO_CAP, total_terms=NO_CAP)
        problem = problem_for(self.searched, targets, loss, self.caps if capped else uncapped, self.signs)
        return problem.with_exact_targets(targets) if problem and self.sample.augmented else problem

    def free(self, problem: Problem) -> list[int]:
        """The columns that a split may read: those without a constraint."""
        return [i for i in problem.sample.usable if not self.signs[i]]

    def additive(self, problem: Problem) -> Fit:
        """One table: chosen from nothing or, for a number, from a linear regression if that does better."""
        fit = self.selected(Fit.of(problem, Node(problem.sample, Classes())))
        if self.sample.is_regression and (line := straight(fit)) and line.fitness > fit.fitness:
            fit = self.selected(line)
        fit = with_fitting_prior(fit, self.out_of_time).with_own_variances()
        return fit.under(fit.problem.with_penalties(**CROWDED)) if fit.n_terms >= problem.caps.table_terms else fit

    def selected(self, fit: Fit, splitting: bool = False, rival: float = math.inf) -> Fit:
        """With its terms chosen, and again for as long as the fall in a number's noise lets finer ones pay."""
        while True:
            fit = grow(fit, set(self.free(fit.problem)), self.out_of_time, rival) if splitting else fit
            before, fit = fit.problem.line_penalty, select(fit, self.out_of_time).with_own_noise()
            if SETTLED * fit.problem.line_penalty <= before or self.out_of_time():
                return fit

    def best_fit(self, problem: Problem) -> tuple[Fit, Node | None]:
        """The cheapest that is found; and the gate tree, if a plain tree should grow under it.

        One search starts from a single table and adds plain splits. Others start from trees of gates, which find
        slanted boundaries, and patterns that no column shows alone.
        """
        additive = self._noted(self.additive(problem))
        if self.sample.is_regression:
            scores = additive.solution.scores
            return self._slanted(self._noted(self.selected(additive, splitting=True)), scores), None
        fit, gates = self._gated(additive)
        return smoothed(fit, self.out_of_time), gates  # labels, whose noise misleads selection most

    def imitation(self, teacher: Fit) -> Fit:
        """A fit within the caps, to the answers of one without them. It may split freely, since those hold no noise."""
        answers = teacher.problem.loss.expected(teacher.solution.scores).astype(float)
        problem = replace(teacher.problem, caps=self.caps, targets=answers).with_penalties(**IMITATING)
        trees = [Node(problem.sample, Classes()), *([self.gates] if self.gates else [])]
        return min((self.selected(self._on(tree, problem), splitting=True) for tree in trees), key=lambda fit: fit.cost)

    def _may_split(self, problem: Problem) -> bool:
        return bool(self.free(problem)) and self.options.max_leaves != 1 and not self.out_of_time()

    def _gated(self, additive: Fit) -> tuple[Fit, Node | None]:
        """The table with plain splits, or else a cheaper fit on the gate tree of the classes."""
        caps = additive.problem.caps
        few = caps._replace(leaves=min(caps.leaves, PROBE_LEAVES))
        fit = self._noted(self.selected(additive.within(few), splitting=True).within(caps))
        is_full, is_capped = len(fit.sums.leaves) == few.leaves, self.options.max_terms is not None
        if not self._may_split(fit.problem) or not (is_full or is_capped or has_leftovers(fit)):
            return fit, None
        self.gates = self._gate_tree(fit.problem)
        gated = self._on(self.gates, fit.problem)
        if gated.is_exact and gated.n_terms == 1:  # the whole truth, which a ramp between knots can only come near
            return self._noted(gated), self.gates
        if is_full:
            fit = self._noted(self.selected(fit, splitting=True, rival=gated.cost))
        if gated.split_terms and gated.cost < fit.cost:
            return self._noted(gated), self.gates
        # Thresholds that were chosen together decide better than greedy ones.
        return fit, self.gates if self.options.max_terms == 1 and not self.signs.any() else None

    def _gate_tree(self, problem: Problem) -> Node:
        from treeforge.inducers.forge.gates import gate_tree  # many risks never need JAX

        sample = replace(self.sample, usable=self.free(problem))
        history, self.monitor.history = self.monitor.history, []  # the gate tree's own fitness is on another scale
        gates = simplify(gate_tree(sample, self.options, self.rng, self.monitor))
        self.monitor.history = history
        return gates

    def _slanted(self, fit: Fit, additive_scores: Floats) -> Fit:
        """The fit, or else a cheaper one on gates that are fitted to the number.

        Every other random start works on what one table leaves over. The best tree's splits are then turned.
        """
        if fit.is_exact or self.options.max_terms == 1 or not self._may_split(fit.problem):
            return fit
        from treeforge.inducers.forge.points.slanting import Slanter

        slanter, caps = Slanter(fit, self.free(fit.problem)), fit.problem.caps
        most_leaves = min(len(self.searched) / ROWS_A_LEAF, 2 * caps.leaves - 1, USUAL_LEAVES, caps.total_terms / 2)
        depth, starts = min(int(math.log2(max(most_leaves, 1))), caps.depth), 2 * self.options.restarts
        greedy = fit
        for start in range(starts if depth else 0):
            is_hopeless = fit is greedy and start >= max(2, starts // 2)  # half of them have all lost
            if not is_hopeless and self.monitor.keep_going(start / (starts + TURNS)):
                fit = self._cheaper(fit, slanter.afresh(fit, additive_scores * (start % 2), depth, self.rng))
        before = None
        for turn in range(TURNS):
            if fit is not before and fit.split_terms and self.monitor.keep_going((starts + turn) / (starts + TURNS)):
                before, fit = fit, self._cheaper(fit, slanter.turned(fit))
        return fit

    def _on(self, tree: Node, problem: Problem) -> Fit:
        """Terms for a copy of this tree."""
        return select(Fit.of(problem, Node(problem.sample, Classes()).graft(tree)), self.out_of_time)

    def _cheaper(self, fit: Fit, tree: Node) -> Fit:
        """The fit, or else one on this tree, once that is pruned and split further.

        Beside a fit with little noise, a poor tree would find hundreds of terms that pay, and still lose.
        """
        caps, affordable = fit.problem.caps, int(SPARE_TERMS + fit.cost / fit.problem.line_penalty)
        bounded = replace(fit.problem, caps=caps._replace(total_terms=min(caps.total_terms, affordable)))
        trial = self.selected(without_unpaid_splits(self._on(tree, bounded)), splitting=True, rival=fit.cost)
        trial = trial.within(caps)
        return self._noted(trial if trial.under(fit.problem).cost < fit.cost else fit)

    def _noted(self, fit: Fit) -> Fit:
        self.monitor.history.append(fit.fitness)
        return fit


def _unweighted(sample: Sample) -> Sample:
    augmented = sample.augmented and _unweighted(sample.augmented)
    return replace(sample, weights=sample.multiplicity, costs=None, augmented=augmented)
