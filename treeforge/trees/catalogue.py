"""A finite list of the single-column tests that are worth trying."""

from collections.abc import Iterable, Iterator

import numpy as np

from treeforge.data.sample import Sample
from treeforge.trees.axis import midpoint
from treeforge_schemas import CategoricalFeature, Category, Threshold

Test = Threshold | Category
MOST_TESTS = 16_384
MOST_CUTS = 128  # on one column


def catalogue(sample: Sample, also: Iterable[Test] = ()) -> list[Test]:
    """Grouped by column, with a numeric column's thresholds in order."""
    cuts = int(np.clip(MOST_TESTS // len(sample.usable), 4, MOST_CUTS))
    tests = [test for i in sample.usable for test in _tests(sample, i, cuts)]
    return sorted([*tests, *also], key=lambda test: (test.feature, getattr(test, "threshold", 0)))


def _tests(sample: Sample, index: int, cuts: int) -> Iterator[Test]:
    column, feature = sample.columns[index], sample.features[index]
    known = ~np.isnan(column)
    if isinstance(feature, CategoricalFeature):
        counts = np.zeros((sample.n_classes, len(feature.levels)))
        np.add.at(counts, (sample.labels[known], column[known].astype(np.intp)), sample.weights[known])
        subsets = [(code,) for code in np.argsort(-counts.sum(0), kind="stable")[:cuts].tolist()]
        for shares in (counts / (counts.sum(0) + 1e-20))[np.argsort(-counts.sum(1), kind="stable")[:4]]:
            order = np.argsort(-shares, kind="stable").tolist()
            subsets += [tuple(sorted(order[:size])) for size in range(len(order), 1, -(len(order) // 16 + 1))]
        for subset in dict.fromkeys(subsets):
            levels = [feature.levels[code] for code in subset]
            yield Category(feature=index, levels=levels, missing="no")
            if not known.all():
                yield Category(feature=index, levels=levels, missing="yes")
        return
    values = np.unique(column[known]).tolist() or [0.0]
    for k in np.unique(np.linspace(0, len(values) - 2, min(cuts, len(values) - 1)).round().astype(int)).tolist():
        threshold = midpoint(values[k], values[k + 1])
        yield Threshold(feature=index, threshold=threshold, missing="no")
        if not known.all():
            yield Threshold(feature=index, threshold=threshold, missing="yes")
    yield Threshold(feature=index, threshold=values[-1], missing="yes")
