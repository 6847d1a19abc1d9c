"""Classification. A row's statistics are its weight under its own class, so a node's totals are its class counts."""

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.objectives.objective import Objective, Scores, Totals

PRIOR_ROWS = 1.0  # the weight of the prior in a leaf's probabilities, which keeps them all above zero
TINY = 1e-20  # keeps an empty node's shares at zero


def one_hot_weights(sample: Sample, rows: Ints) -> Floats:
    """[classes, rows]: each row's weight, under its class."""
    weights = np.zeros((sample.n_classes, len(rows)))
    weights[sample.labels[rows], np.arange(len(rows))] = sample.weights[rows]
    return weights


def rows_a_weight(sample: Sample) -> Floats:
    """For each class, the multiplicity that a unit of its weight stands for."""
    sizes, weights = (
        np.bincount(sample.labels, one, sample.n_classes) for one in (sample.multiplicity, sample.weights)
    )
    return np.divide(sizes, weights, out=np.zeros(sample.n_classes), where=weights > 0)


def class_shares(counts: Totals) -> Totals:
    return counts / (counts.sum(-1, keepdims=True) + TINY)


class Classes(Objective):
    """Split on entropy, prune on errors, and hold class probabilities in the leaves."""

    is_concave = True

    def row_statistics(self, sample: Sample, rows: Ints) -> Floats:
        """Only the classes present, which are few in a deep node."""
        weights = one_hot_weights(sample, rows)
        return weights[weights.any(axis=1)]

    def totals(self, sample: Sample, rows: Ints) -> Floats:
        return sample.counts(rows)

    def weight(self, totals: Totals) -> Scores:
        return totals.sum(-1)

    def impurity(self, totals: Totals) -> Scores:
        """The entropy in nats, times the weight."""
        log = totals.__array_namespace__().log
        return -(totals * log(abs(class_shares(totals)) + TINY)).sum(-1)

    def loss(self, totals: Totals) -> Scores:
        """The weight outside the largest class."""
        return totals.sum(-1) - totals.max(-1)

    def leaf_value(self, totals: Floats, prior: Floats | None) -> Floats:
        if prior is None:
            prior = np.full(len(totals), 1 / len(totals))
        return (totals + PRIOR_ROWS * prior) / (float(totals.sum()) + PRIOR_ROWS)

    def decision(self, value: Floats) -> int:
        """The likeliest class, at the precision in which a model stores probabilities."""
        return int(value.astype(np.float32).argmax())
