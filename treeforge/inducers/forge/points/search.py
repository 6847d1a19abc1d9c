"""The steps by which forge fits two classes, in order."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from treeforge.data.arrays import Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.gates import gate_tree
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.forge.points import plain
from treeforge.inducers.forge.points.fit import Fit
from treeforge.inducers.forge.points.problem import Caps, Problem, problem_for
from treeforge.inducers.forge.points.selection import select, with_fitting_prior
from treeforge.inducers.forge.points.smoothing import smoothed
from treeforge.inducers.forge.points.splitting import grow
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.objectives.classes import Classes
from treeforge.objectives.risk import SoftLabels
from treeforge.trees.draft import Draft, Node
from treeforge.trees.finishing import finish
from treeforge_schemas import Points

MOST_ROWS, MOST_CELLS = 65_536, 1 << 22  # of the rows that are searched, which bound time and memory
USUAL_LEAVES = 16  # that splitting adds; every node multiplies the candidates
NO_CAP = 10**6
GATE_TERM_PENALTY = 0.5  # nats, plus half the log of the rows: a weight in a hard split fits more than one in a table


def risk_tree(given: Sample, signs: Ints, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    """Costs and class weights play no part here, so that the probabilities stay calibrated."""
    sample = replace(given, weights=given.multiplicity, costs=None)
    searched = sample.thinned(max(min(MOST_ROWS, MOST_CELLS // max(len(sample.usable), 1)), MOST_ROWS // 16))
    caps = Caps(
        leaves=min(options.max_leaves or USUAL_LEAVES, USUAL_LEAVES),
        depth=options.depth_cap,
        table_terms=options.max_terms or NO_CAP,
        total_terms=options.max_total_terms or NO_CAP,
    )
    uncapped = Caps(leaves=USUAL_LEAVES, depth=NO_CAP, table_terms=NO_CAP, total_terms=NO_CAP)
    problem = problem_for(searched, searched.labels.astype(float), uncapped if options.is_plain else caps, signs)
    if problem is None:
        root = Node(given, Classes())
        no, yes = root.objective.leaf_value(sample.counts(root.rows), None)
        return Draft(root=root, tables=None if options.is_plain else {root: Points(start=math.log(yes / no))})

    fit, gates = _best_fit(problem, sample, options, signs, rng, monitor)
    if not options.is_plain:
        return _on_all_rows(given, fit.nodes[0], tables=fit.tables())
    leaves = options.max_leaves or max(plain.USUAL_LEAVES, len(gates.leaves()) if gates else 0)
    caps = caps._replace(leaves=leaves, table_terms=options.max_terms or plain.USUAL_TERMS)
    root, risks = _plain_tree(fit, gates, caps, signs, monitor)
    return _on_all_rows(given, root, risks=risks)


def _plain_tree(
    fit: Fit, gates: Node | None, caps: Caps, signs: Ints, monitor: Monitor
) -> tuple[Node, dict[Node, float]]:
    """Grown under the gates, if given. Otherwise the better of one from nothing and one under the fit's splits."""
    teacher, own = SoftLabels(np.asarray(expit(fit.solution.scores), float)), fit.nodes[0]
    roots = [Node(fit.problem.sample, teacher)]
    if gates:
        roots[0].graft(gates)
    elif 1 < len(own.leaves()) <= min(caps.leaves, caps.depth + 1, caps.total_terms + 1):
        roots.append(Node(fit.problem.sample, teacher).graft(own))
    grown = [(root, plain.Grower(teacher, caps, signs, monitor.spent).grow(root)) for root in roots]
    return min(grown, key=lambda tree: sum(leaf.loss for leaf in tree[1]))


def _best_fit(
    problem: Problem, sample: Sample, options: ForgeOptions, signs: Ints, rng: np.random.Generator, monitor: Monitor
) -> tuple[Fit, Node | None]:
    """The cheaper of two searches, smoothed; and the gate tree, if a plain tree should grow under it.

    One starts from a single leaf and adds plain splits. The other starts from the gate tree, which finds slanted
    boundaries, and patterns that no column shows alone. No split reads a constrained column.
    """

    def out_of_time() -> bool:
        return monitor.spent(SEARCH_SHARE)

    free = [i for i in problem.sample.usable if not signs[i]]
    additive = select(Fit.of(problem, Node(problem.sample, Classes())), out_of_time)
    additive = with_fitting_prior(additive, out_of_time)
    if additive.n_terms >= problem.caps.table_terms:
        additive = additive._replace(problem=additive.problem.crowded())
    problem = additive.problem
    fit, gates = select(grow(additive, set(free), out_of_time), out_of_time), None
    costs = [additive.cost, fit.cost]
    if free and options.max_leaves != 1 and not out_of_time():
        found = finish(gate_tree(replace(sample, usable=free), options, rng, monitor))
        root = Node(problem.sample, Classes()).graft(found)
        gated = select(Fit.of(problem, root), out_of_time)
        is_whole_truth = gated.is_exact and gated.n_terms == 1  # which a ramp between knots can only come near
        if root.children and (is_whole_truth or _gated_cost(gated) < fit.cost):
            fit, gates = gated, found
        if options.max_terms == 1 and not signs.any():  # thresholds chosen together decide better than greedy ones
            gates = found
        costs.append(min(_gated_cost(gated), costs[-1]))
    monitor.history = [
        -cost / float(problem.sample.multiplicity.sum()) for cost in np.minimum.accumulate(costs).tolist()
    ]
    return smoothed(fit, out_of_time), gates


def _gated_cost(fit: Fit) -> float:
    further_terms = fit.split_terms - (len(fit.sums.leaves) - 1)
    penalty = GATE_TERM_PENALTY + math.log(fit.problem.sample.multiplicity.sum()) / 2 + fit.problem.row_penalty
    return fit.cost + further_terms * penalty


def _on_all_rows(
    sample: Sample, searched: Node, tables: dict[Node, Points] | None = None, risks: dict[Node, float] | None = None
) -> Draft:
    """The same tree. A split that leaves a side too few of all the rows gives way to its larger side."""
    root = Node(sample, Classes())
    twin = {searched: root}
    for node in searched.walk():
        if node.split and node in twin:
            children = twin[node].divide(node.split)
            twin |= (
                zip(node.children, children, strict=True)
                if children
                else {max(node.children, key=lambda c: c.size): twin[node]}
            )
    if risks:
        return Draft(root=root, risks={twin[leaf]: risk for leaf, risk in risks.items() if leaf in twin})
    merged: dict[Node, Points] = {}
    for node, table in (tables or {}).items():
        if node in twin:
            old = merged.get(twin[node], Points())
            merged[twin[node]] = Points(start=old.start + table.start, terms=old.terms + table.terms)
    return Draft(root=root, tables=merged)
