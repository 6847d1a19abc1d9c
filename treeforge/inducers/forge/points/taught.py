"""A risk that follows a teacher's probabilities.

It is fitted to their log odds, as a number. Log loss would hardly tell a risk of 0.1% from one of 1%, and so would not
learn how the teacher ranks most rows. A slope and a shift, under log loss, then calibrate it to the teacher.
"""

from dataclasses import replace

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.objectives.loss import newton
from treeforge.objectives.number import Units
from treeforge.objectives.risk import LogLoss
from treeforge.runtime.contract import total
from treeforge.trees.draft import Draft

LEAST_GAIN = 4e-4  # twice a number's, since log odds matter less finely
LEAST_RISK = 1e-9  # below any that a teacher has learned from rows
RIDGES = np.array([1e-3, 1e-2])  # of the shift and the slope; they keep both finite for a teacher that is always sure
LEAST_SLOPE = 0.1  # keeps the sign of every term, and so each constraint


def as_number(sample: Sample) -> Sample:
    """The same rows, with the teacher's log odds as a regression's targets."""
    assert sample.augmented and sample.augmented.targets is not None
    risks = sample.augmented.targets
    least = max(LEAST_RISK, np.minimum(risks, 1 - risks)[(risks > 0) & (risks < 1)].min(initial=1 / 4) / 2)
    risks = risks.clip(least, 1 - least)  # a forest's 0 is only a little less than one vote

    def with_targets(rows: Sample, targets: Floats) -> Sample:
        return replace(rows, n_classes=1, labels=0 * rows.labels, targets=targets, costs=None)

    augmented = with_targets(sample.augmented, np.log(risks / (1 - risks)))
    return replace(with_targets(sample, sample.labels.astype(float)), augmented=augmented)


def as_risk(draft: Draft, is_plain: bool) -> Draft:
    """From the draft of that number, on the real rows, which are shared between the classes by their probabilities."""
    root, sample, tables = draft.root, draft.root.sample, draft.tables or {}
    scores = np.zeros(len(sample))
    for node, table in tables.items():
        scores[node.rows] += total(table.terms, sample.features, sample.columns, node.rows, table.start)
    matrix = np.array([np.ones(len(scores)), scores], np.float32)
    solution = newton(LogLoss(), matrix, sample.labels.astype(float), sample.multiplicity, RIDGES, np.array([0.0, 1.0]))
    shift, slope = float(solution.weights[0]), max(float(solution.weights[1]), LEAST_SLOPE)
    if is_plain:
        risks = LogLoss().expected(shift + slope * scores)
        return Draft(root=root, risks={leaf: float(risks[leaf.rows[0]]) for leaf in root.leaves()})
    line = Units(mean=shift, spread=slope)
    return draft._replace(
        tables={node: line.restored(table, node is root) for node, table in tables.items()}, regression=None
    )
