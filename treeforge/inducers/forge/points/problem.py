"""What the search for points works on. It minimises, in nats,

cost = log loss of the scores  +  sum over entries of (ridge / 2 * weight**2 + penalty)  +  penalties of the splits
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.points.basis import Basis, columns_of
from treeforge.inducers.forge.points.sums import Blends, NodeSums
from treeforge.objectives.classes import Classes
from treeforge.trees.draft import Node

TERM_PENALTY = 0.6  # besides that for the choice among a column's candidates
DEEP_PENALTY = 3.0  # more for a term below the root, of which there are many more to choose from
SPLIT_PENALTY = 8.0
CROWDED_SHARE, CROWDED_DEEP_PENALTY = 0.25, 0.5  # what is left of those two, where max_terms has filled the root
ROW_PENALTY = 2e-4  # more for each row, on terms and splits alike; a gain that small is not worth a line on the page
PRIOR_ROWS = 4_000  # each so many rows add 1 to the prior variance of a weight, so that much data can show a steep step
START_RIDGE, ROOT_START_RIDGE = 0.1, 1e-3  # enough to keep the start of a pure node finite
MOST_COLUMNS = 200  # of a wider table, those that say most about the target are searched


class Caps(NamedTuple):
    leaves: int
    depth: int
    table_terms: int
    total_terms: int


@dataclass(frozen=True)
class Problem:
    sample: Sample
    targets: Floats  # each row's label, or a teacher's probability of the second class
    blends: Blends
    caps: Caps
    signs: Ints  # for each candidate: 1 or -1 where its weight must have that sign, otherwise 0
    ridges: Floats
    penalties: Floats
    split_penalty: float
    deep_penalty: float = DEEP_PENALTY

    @property
    def basis(self) -> Basis:
        return self.blends.basis

    @property
    def row_penalty(self) -> float:
        return ROW_PENALTY * float(self.sample.multiplicity.sum())

    def crowded(self) -> Self:
        """For a root whose table is full. Columns known to matter can then get in only under a split."""
        split_penalty = CROWDED_SHARE * self.split_penalty
        return replace(self, split_penalty=split_penalty, deep_penalty=CROWDED_DEEP_PENALTY)

    def with_exact_targets(self, targets: Floats, term_penalty: float) -> Self:
        """For a teacher's probabilities. They hold no noise for a term to fit by chance, or for a ridge to damp."""
        penalties = term_penalty + self.row_penalty + self.basis.penalties / 10
        return replace(self, targets=targets, ridges=self.ridges / 10, penalties=penalties)


def problem_for(sample: Sample, targets: Floats, caps: Caps, signs: Ints) -> Problem | None:
    """`signs` are by feature. None when no column offers a term."""
    if not (columns := columns_of(sample, targets)):
        return None
    blends = Blends(Basis(sample, columns))
    variances, strengths = _variances_and_strengths(blends, targets)
    if len(sample.usable) > MOST_COLUMNS:
        best = np.zeros(len(sample.features))
        np.maximum.at(best, blends.basis.features, strengths)
        chosen = np.argsort(-best, kind="stable")[:MOST_COLUMNS]
        return problem_for(
            replace(sample, usable=sorted(set(chosen.tolist()) & set(sample.usable))), targets, caps, signs
        )
    basis, rows = blends.basis, float(sample.multiplicity.sum())
    return Problem(
        sample=sample,
        targets=targets,
        blends=blends,
        caps=caps,
        signs=signs[basis.features] * basis.is_ramp,
        # Between a prior on a term's whole rise and one on its spread, which would let a rare level have any weight.
        ridges=2 * np.sqrt(variances) / (1 + rows / PRIOR_ROWS),
        penalties=TERM_PENALTY + ROW_PENALTY * rows + basis.penalties,
        split_penalty=SPLIT_PENALTY + ROW_PENALTY * rows,
    )


def _variances_and_strengths(blends: Blends, targets: Floats) -> tuple[Floats, Floats]:
    """Each candidate's variance, and the variance of the targets that it explains alone."""
    sample = blends.basis.sample
    sums, shares = NodeSums(blends, [Node(sample, Classes())]), sample.multiplicity / sample.multiplicity.sum()
    means, covariances = sums.products(np.column_stack([shares, shares * (targets - shares @ targets)]))[:, 0].T
    variances = np.maximum(sums.squared_norms(shares)[:, 0] - means**2, 1e-6)
    return variances, covariances**2 / variances
