"""Growing a tree from the top, a level at a time."""

from collections.abc import Callable

from treeforge.trees import axis
from treeforge.trees.draft import Node
from treeforge.trees.pruning import prune_cost_complexity
from treeforge_schemas import Split

LEAF_ROWS = 2  # a node of this weight or less is never divided


def grow(root: Node, choose: Callable[[list[Node]], list[Split | None]], max_depth: int | None) -> None:
    """Divide the nodes of each level by the splits that `choose` gives, until they are pure, tiny or get none."""
    level = [root]
    while level := [node for node in level if not node.pure and node.weight > LEAF_ROWS and node.depth != max_depth]:
        splits = choose(level)
        level = [child for node, split in zip(level, splits, strict=True) if split for child in node.divide(split)]


def grow_and_prune(
    root: Node,
    leaf_penalty: float,
    max_depth: int | None,
    out_of_time: Callable[[], bool],
    max_width: int | None = None,
) -> None:
    """CART under `root`, which may be a leaf of a larger tree. Each new leaf must save more loss than `leaf_penalty`.

    A level divides at most `max_width` nodes, those with the most loss. Time never stops a tree's first split.
    """

    def split_of(node: Node) -> Split | None:
        if node.depth and out_of_time():
            return None
        best = axis.best_split(node, out_of_time=out_of_time)
        return best.split if best else None

    def choose(level: list[Node]) -> list[Split | None]:
        losses = sorted((node.loss for node in level), reverse=True)
        least_loss = max([leaf_penalty, *losses[max_width or len(level) :]])
        return [split_of(node) if node.loss > least_loss else None for node in level]

    grow(root, choose, max_depth)
    prune_cost_complexity(root, leaf_penalty / (root.weight or 1))
