"""What an evolutionary method gives when its time limit ends before its first generation: a small greedy tree."""

from treeforge.data.sample import Sample
from treeforge.inducers.monitor import Monitor
from treeforge.inducers.options import Options
from treeforge.objectives.classes import Classes
from treeforge.trees.draft import Draft, Node
from treeforge.trees.greedy import grow_and_prune
from treeforge.trees.pruning import limit_leaves
from treeforge_schemas.errors import warn

MOST_WORK, LEAST_ROWS = 1 << 19, 512  # rows times columns times classes, for a few hundredths of a second a level
USUAL_LEAVES = 16
LEAF_PENALTY = 2  # rows that each leaf must put right


def hurried_draft(sample: Sample, options: Options, monitor: Monitor) -> Draft:
    warn("The time limit ended before the first generation, so this is a greedy tree. Allow more time to evolve one.")
    few = Node(sample.thinned(max(LEAST_ROWS, MOST_WORK // (len(sample.usable) * sample.n_classes))), Classes())
    max_leaves = options.affordable(options.max_leaves or USUAL_LEAVES)
    grow_and_prune(few, LEAF_PENALTY, options.max_depth, monitor.overtime(), max_width=max_leaves)
    limit_leaves(few, max_leaves)
    return Draft(root=Node(sample, Classes()).graft(few))
