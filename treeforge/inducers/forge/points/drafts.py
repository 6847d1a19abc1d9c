"""From a sample to the draft of a risk or of a number."""

import math
from dataclasses import replace

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.inducers.forge.corrections import remove_noise
from treeforge.inducers.forge.points import plain
from treeforge.inducers.forge.points.fit import Fit
from treeforge.inducers.forge.points.search import Search
from treeforge.inducers.forge.points.wild import wild_rows
from treeforge.objectives.classes import Classes
from treeforge.objectives.number import LEAST_GAIN, SquaredError, Units
from treeforge.objectives.risk import LogLoss
from treeforge.trees.draft import Draft, Node, Regression
from treeforge_schemas import Points


def risk_draft(given: Sample, search: Search) -> Draft:
    root, targets, is_plain = Node(given, Classes()), search.searched.labels.astype(float), search.options.is_plain
    imitates = is_plain or search.options.max_terms is not None
    base_rate = float(np.average(targets, weights=search.searched.multiplicity))
    search.searched = _at_its_evidence(search.searched, (targets - base_rate) ** 2)
    if not (problem := search.problem(targets, LogLoss.at(base_rate), capped=not imitates)):
        no, yes = root.objective.leaf_value(search.sample.counts(root.rows), None)
        return Draft(root=root, tables=None if is_plain else {root: Points(start=math.log(yes / no))})
    fit, gates = search.best_fit(problem)
    if not is_plain:
        fit = search.imitation(fit) if imitates else fit
        return Draft(root=root, has_rounded_sums=True, tables=_moved(fit.tables(), _copied(fit.nodes[0], root)))
    tree, risks = _plain(search, fit, gates, plain.USUAL_LEAVES)
    twins = _copied(tree, root)
    remove_noise(root, search.monitor.spent, subtrees=False)  # a term that came by luck would get a whole staircase
    if tree.children and not root.children:
        return Draft(root=root)
    return Draft(root=root, risks={twins[leaf]: risk for leaf, risk in risks.items() if leaf in twins})


def _at_its_evidence(sample: Sample, squared_residuals: Floats) -> Sample:
    """Weights on the scale of the effective sample size (Kish, 1965), where that is more than their sum.

    A subsample that keeps every row of a rare class gives those rows small weights, but each is a whole row's evidence.
    """
    spread = sample.multiplicity * squared_residuals
    if not spread.sum() > spread @ sample.multiplicity:
        return sample
    scale = float(spread.sum() / (spread @ sample.multiplicity))
    scaled = sample.take(np.arange(len(sample)), scale)
    return replace(scaled, min_leaf_rows=sample.min_leaf_rows * scale)


def number_draft(given: Sample, search: Search, least_gain: float = LEAST_GAIN) -> Draft:
    root, is_plain = Node(given, Classes()), search.options.is_plain
    targets, sound_range, set_aside = _sound_targets(search)
    units, noise, tables = Units.of(targets, search.searched.multiplicity), 1.0, {root: Points()}
    targets = units.standardised(targets)
    loss = SquaredError.within(targets, least_gain)
    if np.ptp(targets) and (problem := search.problem(targets, loss, capped=not is_plain)):
        fit, gates = search.best_fit(problem)
        assert isinstance(fit.problem.loss, SquaredError)
        tree, found, noise = fit.nodes[0], fit.tables(), fit.problem.loss.noise
        if is_plain:
            tree, means = _plain(search, fit, gates, plain.USUAL_NUMBER_LEAVES)
            found = {leaf: Points(start=mean) for leaf, mean in means.items()}
        tables = _moved(found, _copied(tree, root))
    return Draft(
        root=root,
        has_rounded_sums=not is_plain,
        tables={node: units.restored(table, is_root=is_plain or node is root) for node, table in tables.items()},
        regression=Regression(noise * units.spread, *sound_range, set_aside),
    )


def _sound_targets(search: Search) -> tuple[Floats, tuple[float, float], float]:
    """Take any wild rows out of the search. Gives the other targets, their range, and how many training rows went."""
    targets, everyone = search.searched.targets, search.sample.targets
    assert targets is not None and everyone is not None
    if search.sample.augmented:  # a teacher's numbers are taken as they are
        return targets, (float(targets.min()), float(targets.max())), 0
    if search.options.keep_wild or not (is_wild := wild_rows(search, targets)).any():
        return targets, (float(everyone.min()), float(everyone.max())), 0
    set_aside = float(np.average(is_wild, weights=search.searched.multiplicity) * search.sample.multiplicity.sum())
    search.searched, sound = search.searched.take(np.flatnonzero(~is_wild)), targets[~is_wild]
    return sound, (float(sound.min()), float(sound.max())), set_aside


def _plain(search: Search, fit: Fit, gates: Node | None, usual_leaves: int) -> tuple[Node, dict[Node, float]]:
    options = search.options
    leaves = options.max_leaves or max(usual_leaves, len(gates.leaves()) if gates else 0)
    caps = search.caps._replace(leaves=leaves, table_terms=options.max_terms or plain.USUAL_TERMS)
    return plain.plain_tree(fit, gates, caps, search.signs, search.monitor.spent)


def _copied(searched: Node, root: Node) -> dict[Node, Node]:
    """Give `root`, which has all the rows, the searched tree's splits; and say where each of its nodes ends up."""
    twins: dict[Node, Node] = {}
    root.unfold(searched, Node.fork, twins)
    return twins


def _moved(tables: dict[Node, Points], twins: dict[Node, Node]) -> dict[Node, Points]:
    """Where a split gave way to one of its sides, that side's table joins its parent's."""
    moved: dict[Node, Points] = {}
    for node, table in tables.items():
        if node in twins:
            old = moved.get(twins[node], Points())
            moved[twins[node]] = Points(start=old.start + table.start, terms=old.terms + table.terms)
    return moved
