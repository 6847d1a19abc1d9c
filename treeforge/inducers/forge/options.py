"""The options of forge."""

from pydantic import Field

from treeforge.inducers.options import Options

USUAL_LEAVES = 128  # or two a class, unless max_leaves says otherwise

# Fitting takes time in the square of the leaves, and a gate learns nothing from rows that hardly ever reach it.
MOST_LEAVES = 1_024
DEEPEST = 24


class ForgeOptions(Options):
    restarts: int = Field(2, ge=1, le=1_000, description="Independent searches, of which the best is kept.")

    def leaf_cap(self, n_classes: int) -> int:
        return min(self.max_leaves or max(USUAL_LEAVES, 2 * n_classes), MOST_LEAVES)

    @property
    def depth_cap(self) -> int:
        return min(self.max_depth or DEEPEST, DEEPEST)
