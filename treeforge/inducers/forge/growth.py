"""Greedy growth, which gives the joint fit its starting point."""

import heapq
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import first_of_each_class
from treeforge.inducers.forge.bench import Bench
from treeforge.inducers.forge.sketch import Sketch
from treeforge.objectives.classes import Classes, one_hot_weights
from treeforge.trees import axis
from treeforge.trees.draft import Node

SCREENED_ROWS = 512
SCANNED_ROWS = 8_192
MIXED_COLUMNS = 96  # a discriminant reads this many columns at most
RANKS = 1 / (1 + np.exp(np.linspace(4.4, -4.4, 19)))  # where screening cuts; denser in the tails
SOFTEST = 2.0  # log odds at the typical row's distance from a new gate
RIDGE = 2.0
PIN_GAIN = 3.0  # nats by which a test that no plane can express must beat its nearest plane
SHARPER = (1, 3, 10, 30)
SHARP_GAIN = 3.0
EXACT_FROM = 2048


class Proposal(NamedTuple):
    gain: float
    plane: Floats
    centre: Floats


def grow(bench: Bench, sketch: Sketch, leaves: int, oblique: bool) -> Sketch:
    """Divide the leaves with the most entropy to gain first, until there are `leaves` or little is left to gain."""
    sample = bench.sample
    queue: list[tuple[float, int, Proposal, Ints]] = []

    def consider(leaf: int, rows: Ints) -> None:
        room = len(sketch) < leaves and abs(sketch.paths[leaf]).sum() < bench.max_depth
        if room and (proposal := propose(bench, rows, oblique)):
            heapq.heappush(queue, (-proposal.gain, leaf, proposal, rows))

    arrivals, labels = sketch.route(bench.matrix), sketch.labels.copy()
    for leaf in np.unique(arrivals).tolist():
        rows: Ints = np.flatnonzero(arrivals == leaf)
        labels[leaf] = sample.counts(rows).argmax()
        consider(leaf, rows)
    sketch = Sketch(sketch.planes, sketch.centres, sketch.paths, labels)
    while queue and len(sketch) < leaves:
        _, leaf, (gain, plane, centre), rows = heapq.heappop(queue)
        if gain < bench.least_gain and len(sketch) > 3:
            break
        yes = bench.matrix[rows] @ plane > 0
        if yes.any() and not yes.all():
            sketch = sketch.divided(leaf, plane, centre, _labels(sample.counts(rows[yes]), sample.counts(rows[~yes])))
            consider(leaf, rows[yes])
            consider(len(sketch) - 1, rows[~yes])
    return sketch


def _labels(yes: Floats, no: Floats) -> tuple[int, int]:
    """The two different classes that fit the sides best; a gate between equal labels would learn nothing."""
    fits = (yes / (yes.sum() + 1e-20))[:, None] + no / (no.sum() + 1e-20)
    np.fill_diagonal(fits, -1)
    return divmod(int(fits.argmax()), len(no))


def propose(bench: Bench, rows: Ints, oblique: bool) -> Proposal | None:
    """Screen single columns and discriminants on a few rows and cuts, then place the best exactly."""
    node = Node(bench.sample, Classes(), rows)
    if node.loss < 0.5:
        return None
    few, weights = _draw(bench, node, SCREENED_ROWS)
    x = bench.matrix[few]
    centre = weights.sum(0) @ x / weights.sum()
    columns = np.ascontiguousarray((x - centre)[:, bench.mixable].T)
    gains = _screen(columns, weights)
    best = np.argsort(-gains, kind="stable")
    directions = np.zeros((1, len(centre)), np.float32)
    directions[0, bench.mixable.start + best[0]] = 1
    if oblique and len(weights) > 1:
        chosen = best[:MIXED_COLUMNS]
        mixes = _discriminants(columns[chosen], weights, bench.max_terms)
        directions = np.vstack([directions, np.zeros_like(centre)])
        directions[1, bench.mixable.start + chosen] = mixes[_screen(mixes @ columns[chosen], weights).argmax()]
    if node.weight > EXACT_FROM:
        few, weights = _draw(bench, node, SCANNED_ROWS)
        x = bench.matrix[few]
    features = bench.awkward_features(best[:4] if node.weight > EXACT_FROM else best[:0])
    proposal = _place(directions, x, weights, centre)
    if features and (found := axis.best_split(Node(bench.sample, Classes(), few), features)):
        plane = bench.plane(found.split)
        gain = found.score * node.weight - bench.price(found.split)
        if gain > (proposal.gain if proposal else 0):
            near = _place(plane[None], x, weights, centre)
            if (not near or gain > near.gain + PIN_GAIN) and (pin := bench.pin(found.split)) is not None:
                return Proposal(gain, pin, centre)
            if near and (not proposal or near.gain > proposal.gain):
                return near
    return proposal


def _draw(bench: Bench, node: Node, most: int) -> tuple[Ints, Floats]:
    """Some of a node's rows, and their weights [classes present, rows], scaled to the node's."""
    rows = node.rows
    stands_for: Floats = np.ones(1)
    if node.weight > EXACT_FROM and len(rows) > most:
        rows = np.roll(rows, bench.rng.integers(len(rows)))  # they are in no order
        chosen, stands_for = first_of_each_class(bench.sample.labels[rows], most)
        rows = rows[chosen]
    elif len(rows) > most:
        rows = bench.rng.choice(rows, most, replace=False)
    weights = one_hot_weights(bench.sample, rows) * stands_for
    weights = weights[weights.any(axis=1)]
    return rows, (weights * node.weight / (weights.sum() + 1e-20)).astype(np.float32)


def _screen(projections: Floats, weights: Floats) -> Floats:
    """The entropy that each projection gains at the best of a few cuts."""
    count = projections.shape[1]
    cuts = np.sort(projections, axis=1)[:, (RANKS * count).astype(np.intp)]
    above = (projections[:, None] > cuts[:, :, None]).reshape(-1, count).astype(np.float32)
    high, whole = (weights @ above.T).T, weights.sum(1)
    gains: Floats = (
        Classes().impurity(whole) - Classes().impurity(high) - Classes().impurity(np.maximum(whole - high, 0))
    )
    return gains.reshape(len(cuts), -1).max(1)  # type: ignore[no-any-return]


def _discriminants(columns: Floats, weights: Floats, terms: int) -> Floats:
    """Ridge regressions on groupings of the classes: the two leading ones, and each large class against the rest."""
    columns = columns.clip(-20, 20)
    gram = ((columns * weights.sum(0)) @ columns.T).astype(float)
    gram[np.diag_indices_from(gram)] += RIDGE + 0.01 * gram.diagonal()
    sums, sizes = columns @ weights.T, weights.sum(1)
    fits = np.linalg.solve(gram, sums)
    if len(sizes) > 2:
        leading = np.linalg.eigh(sums.T @ fits / np.sqrt(np.outer(sizes, sizes)))[1][:, -2:] / np.sqrt(sizes)[:, None]
        fits = np.hstack([fits @ leading, fits @ np.sign(leading), fits[:, np.argsort(-sizes)[:8]]])
    mixes = fits.T
    mixes *= np.argsort(np.argsort(-abs(mixes) * np.sqrt(gram.diagonal()))) < terms
    return (mixes / (np.linalg.norm(mixes, axis=1, keepdims=True) + 1e-20)).astype(np.float32)  # type: ignore[no-any-return]


def _place(directions: Floats, x: Floats, weights: Floats, centre: Floats) -> Proposal | None:
    """The best cut along these directions, as a gate that is soft unless the classes change abruptly there."""
    projections = directions @ x.T
    cuts = axis.best_cuts(projections, weights, Classes())
    k = int(cuts.score.argmax())
    if not cuts.score[k] > 0:
        return None
    cut = cuts.below[k] / 2 + cuts.above[k] / 2
    margins = projections[k] - cut
    typical = np.partition(abs(margins), len(margins) * 3 // 10)[len(margins) * 3 // 10]
    slopes = min(SOFTEST / (typical + 1e-9), 20) * np.array(SHARPER, np.float32)
    yes, no = (weights @ side / (weights.sum(0) @ side + 1e-20) + 1e-3 for side in (margins > 0, margins <= 0))
    chance = 0.5 + 0.5 * np.tanh(slopes[:, None] * margins / 2)
    labels = weights.argmax(0)
    fits = np.log(chance * yes[labels] + (1 - chance) * no[labels]) @ weights.sum(0)
    sharp = int((fits >= fits.max() - SHARP_GAIN * (1 + cuts.score[k] * weights.sum() / 30)).argmax())
    plane = directions[k].copy()
    plane[-1] -= cut
    centre = centre - directions[k] * (centre @ plane) / (directions[k, :-1] @ directions[k, :-1]) * (sharp > 0)
    return Proposal(float(cuts.score[k] * weights.sum()), plane * slopes[sharp], centre.astype(np.float32))
