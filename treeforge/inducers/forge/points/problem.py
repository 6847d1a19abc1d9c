"""What the search for points works on. It minimises, in nats,

cost = loss of the scores  +  sum over entries of (ridge / 2 * weight**2 + penalty)  +  penalties of the splits
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.points.basis import Basis, columns_of
from treeforge.inducers.forge.points.screening import strongest_columns
from treeforge.inducers.forge.points.sums import Blends, NodeSums
from treeforge.objectives.classes import Classes
from treeforge.objectives.loss import Loss
from treeforge.trees.draft import Node
from treeforge_schemas.sums import mentions

PRIOR_ROWS = 4_000  # each so many rows add 1 to the prior variance of a weight, so that much data can show a steep step
EXACT_RIDGE = 0.1  # what is left of the ridge where targets hold no noise for it to damp
START_RIDGE, ROOT_START_RIDGE = 0.1, 1e-3  # enough to keep the start of a pure node finite
GATE_TERM_PENALTY = 0.5  # nats, plus half the log of the rows: a weight in a hard split fits more than one in a table
LEAST_VARIANCE = 0.3  # of the mean; a few rows' residuals can be small by chance


class Caps(NamedTuple):
    leaves: int
    depth: int
    table_terms: int
    total_terms: int


class Penalties(NamedTuple):
    """A term or split must gain more than fitting noise could, and then enough to be worth its place on the page."""

    term: float = 0.6  # nats, as are the next two
    deep: float = 3.0  # more for a term below the root, of which there are many more to choose from
    split: float = 8.0
    choice: float = 1.0  # the share that counts of the penalty for choosing among a column's candidates
    split_lines: float = 1.0  # how many terms' worth of the page a split takes


OF_NUMBERS = Penalties(split=7.0, split_lines=1.5)  # with little noise to hold it back, a number's tree needs a price
EXACT = {"term": 0.4, "choice": 0.1}  # for a teacher's answers
IMITATING = EXACT | {"deep": 0.0, "split": 1.0}  # where the teacher is the same model without its caps
CROWDED = {"deep": 0.5, "split": 2.0}  # where max_terms has filled the root, so that columns get in only under a split


@dataclass(frozen=True)
class Problem:
    sample: Sample
    targets: Floats  # each row's label or standardised number, or a teacher's
    loss: Loss
    blends: Blends
    caps: Caps
    signs: Ints  # for each candidate: 1 or -1 where its weight must have that sign, otherwise 0
    ridges: Floats
    penalties: Penalties
    # Each row's noise variance over the mean. Luck gains more where it is high, as in a skewed target's tail.
    variances: Floats | None = None

    @property
    def basis(self) -> Basis:
        return self.blends.basis

    @property
    def line_penalty(self) -> float:
        return self.loss.row_penalty * float(self.sample.multiplicity.sum())

    def term_penalties(self, sums: NodeSums) -> Floats:
        """[candidates, nodes]"""
        luck = self.penalties.term + self.penalties.choice * self.basis.penalties[:, None]
        luck = luck + self.penalties.deep * (np.arange(len(sums.nodes)) > 0)
        if self.variances is not None:
            luck *= np.maximum(sums.local_means(self.variances), LEAST_VARIANCE)
        return luck + self.line_penalty

    @property
    def split_penalty(self) -> float:
        """Of a split on one column, among rows of the usual noise."""
        return self.penalties.split + self.penalties.split_lines * self.line_penalty

    @property
    def gate_term_penalty(self) -> float:
        """Of each further term in such a split."""
        return GATE_TERM_PENALTY + math.log(self.sample.multiplicity.sum()) / 2 + self.line_penalty

    def penalty_of(self, node: Node) -> float:
        """Of its split, if it has one."""
        if not node.split:
            return 0.0
        further = len(mentions(node.split)) - 1
        lines = (self.penalties.split_lines + further) * self.line_penalty
        luck = self.split_penalty + further * self.gate_term_penalty - lines
        if self.variances is not None:  # the smaller side's noise counts most
            yes, no = node.children
            by_side = [self.variances[side.rows].mean() for side in (yes, no)]
            luck *= max(float(np.average(by_side, weights=[no.size, yes.size])), LEAST_VARIANCE)
        return luck + lines

    def with_penalties(self, **penalties: float) -> Self:
        return replace(self, penalties=self.penalties._replace(**penalties))

    def with_exact_targets(self, targets: Floats) -> Self:
        """For a teacher's answers. They hold no noise for a term to fit by chance."""
        return replace(self.with_penalties(**EXACT), targets=targets, ridges=self.ridges * EXACT_RIDGE)


def problem_for(sample: Sample, targets: Floats, loss: Loss, caps: Caps, signs: Ints) -> Problem | None:
    """`signs` are by feature. None when no column offers a term."""
    sample = replace(sample, usable=strongest_columns(sample, targets))
    if not (columns := columns_of(sample, targets)):
        return None
    blends = Blends(Basis(sample, columns))
    return Problem(
        sample=sample,
        targets=targets,
        loss=loss,
        blends=blends,
        caps=caps,
        penalties=OF_NUMBERS if sample.is_regression else Penalties(),
        signs=signs[blends.basis.features] * blends.basis.is_ramp,
        # Between a prior on a term's whole rise and one on its spread, which would let a rare level have any weight.
        ridges=2 * np.sqrt(_variances(blends)) / (1 + float(sample.multiplicity.sum()) / PRIOR_ROWS),
    )


def _variances(blends: Blends) -> Floats:
    """Of each candidate."""
    sample = blends.basis.sample
    sums, shares = NodeSums(blends, [Node(sample, Classes())]), sample.multiplicity / sample.multiplicity.sum()
    return np.maximum(sums.squared_norms(shares)[:, 0] - sums.products(shares[:, None])[:, 0, 0] ** 2, 1e-6)
