"""Slanted splits for a number: gates that are fitted all together, from a random start or from a tree's own splits."""

from dataclasses import replace

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge.clamps import clamps_for
from treeforge.inducers.forge.points import kernel
from treeforge.inducers.forge.points.fit import Fit
from treeforge.inducers.forge.points.splitting import LEAST_ROWS
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.objectives.classes import Classes
from treeforge.objectives.number import SquaredError
from treeforge.runtime.contract import total
from treeforge.trees.design import Design
from treeforge.trees.draft import Node
from treeforge.trees.rounding import round_splits
from treeforge_schemas import Linear, Split, Threshold
from treeforge_schemas.sums import mentions, terms_of

MOST_COLUMNS = 31  # of the matrix, besides its ones; the most important features fill them
FARTHEST = 5.0  # spreads; bounds what an outlier can do to a gradient
SOFT_SHARE = 0.7  # of a gate term's penalty in the hard tree; the rest is charged when that is pruned
LOG_ODDS = 4.0  # of a gate that replaces a hard split, at the median row's distance from it
NEAR = 6.0  # such distances, within which rows show where a split lies
ROUNDING_TOLERANCE = 0.01  # of a gate's rows, that rounding may move; more than for classes, as tables follow


class Slanter:
    """Works on the columns that matter most to a fit. `free` are the features that a gate may read."""

    def __init__(self, fit: Fit, free: list[int]) -> None:
        self.sample = sample = replace(fit.problem.sample, usable=_most_important(fit))
        self.design = Design(sample, clamps_for(sample))
        self.matrix = self.design.matrix(np.arange(len(sample))).clip(-FARTHEST, FARTHEST)
        self.is_free = self._columns_of(set(free))

    def afresh(self, fit: Fit, scores: Floats, depth: int, rng: np.random.Generator) -> Node:
        """A complete tree of random gates, fitted to what these scores leave of the targets."""
        tree = SoftTree.single_leaf(self.design.width)
        for leaf in (leaf for level in range(depth) for leaf in range(2**level)):
            plane = (rng.normal(size=self.design.width) * self.is_free / self.is_free.sum() ** 0.5).astype(np.float32)
            plane[-1] = 0
            tree = tree.divided(leaf, plane, centre=0 * plane, labels=(0, 0))
        return self._fitted(tree, fit, np.repeat(scores[:, None], tree.n_leaves, axis=1))

    def turned(self, fit: Fit) -> Node:
        """The fit's own tree, with its splits free to move and to slant."""
        tree, leaves = SoftTree.single_leaf(self.design.width), [fit.nodes[0]]
        for node in fit.nodes[0].walk():
            if node.split:
                plane, position = self._plane(node, node.split), leaves.index(node)
                tree = tree.divided(position, plane, centre=0 * plane, labels=(0, 0))
                leaves[position] = node.children[0]
                leaves.append(node.children[1])
        return self._fitted(tree, fit, fit.scores_under(leaves))

    def _columns_of(self, features: set[int]) -> Mask:
        return np.array([*(axis.term.feature in features for axis in self.design.axes), True])

    def _plane(self, node: Node, split: Split) -> Floats:
        """A gate that answers much as the split does: the regression of the rows' margins on the split's columns."""
        if isinstance(split, Linear | Threshold):
            margins = total(terms_of(split), self.sample.features, self.sample.columns, node.rows) - split.threshold
        else:
            margins = node.answers(split) - 0.5
        margins /= np.median(abs(margins)) or margins.std() or 1
        own, near = self._columns_of({one.feature for one in mentions(split)}), abs(margins) < NEAR
        plane = np.zeros(self.design.width, np.float32)
        plane[own] = LOG_ODDS * np.linalg.lstsq(self.matrix[node.rows[near]][:, own], margins[near], rcond=1e-4)[0]
        return plane

    def _fitted(self, tree: SoftTree, fit: Fit, scores: Floats) -> Node:
        """The hard tree, once the gates have been fitted. `scores` [rows, leaves] are each leaf's present points."""
        problem, weights = fit.problem, self.sample.multiplicity
        assert isinstance(problem.loss, SquaredError)
        errors = problem.loss.errors(scores, problem.targets[:, None])
        penalty = SOFT_SHARE * problem.gate_term_penalty / float(weights.sum())
        tree = kernel.fit(tree, np.broadcast_to(self.is_free, tree.planes.shape), self.matrix, errors, weights, penalty)
        if tree.n_terms.max() > problem.caps.table_terms:
            kept = _largest(tree.planes, problem.caps.table_terms)
            tree = kernel.fit(tree.restricted(kept), kept, self.matrix, errors, weights, penalty)
        sample = replace(self.sample, min_leaf_rows=max(self.sample.min_leaf_rows, LEAST_ROWS))
        round_splits(root := tree.harden(Node(sample, Classes()), self.design.split), ROUNDING_TOLERANCE)
        return root


def _largest(planes: Floats, count: int) -> Mask:
    """Each gate's bias, and so many of its weights."""
    sizes = abs(planes)
    sizes[:, -1] = np.inf
    return np.asarray((np.argsort(np.argsort(-sizes)) <= count) & (sizes > 0))


def _most_important(fit: Fit) -> list[int]:
    """Features whose columns fit in the matrix: first those that splits read, then those whose points vary most."""
    sample, curves = fit.problem.sample, fit.curves()
    in_splits = {one.feature for node in fit.nodes if node.split for one in mentions(node.split)}
    widths = np.bincount([axis.term.feature for axis in Design(sample).axes], minlength=len(sample.features))
    chosen: list[int] = []
    for i in sorted(sample.usable, key=lambda i: (i not in in_splits, -curves[i].var() if i in curves else 0)):
        if widths[[*chosen, i]].sum() <= MOST_COLUMNS:
            chosen.append(i)
    return sorted(chosen)
