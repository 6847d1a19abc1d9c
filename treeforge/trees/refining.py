"""Greedy subtrees of single-column splits, grown under a tree's impure leaves."""

from collections.abc import Callable

from treeforge.monitor import Monitor
from treeforge.objectives.criteria import Criterion
from treeforge.trees import axis
from treeforge.trees.draft import Node, grow
from treeforge.trees.pruning import prune_cost_complexity
from treeforge_schemas import Split


def refine(
    root: Node,
    criterion: Criterion,
    price: Callable[[Node], float],
    depth: Callable[[Node], int | None],
    monitor: Monitor,
) -> None:
    """Under each leaf, grow as far as `depth`, and keep the leaves that each put more than `price` rows right."""
    for leaf in root.leaves():
        least = price(leaf)

        def choose(level: list[Node], least: float = least) -> list[Split | None]:
            hopeful = {node for node in level if node.errors > least and not monitor.spent()}
            found = (axis.best_split(node.sample, node.rows, criterion) if node in hopeful else None for node in level)
            return [best.split if best else None for best in found]

        grow([leaf], choose, depth(leaf))
        prune_cost_complexity(leaf, least / (leaf.weight or 1))
