"""Signs that a risk has left over a pattern that gates could fit. Seeking gates costs ten times all else."""

import math

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.inducers.forge.augmentation import DISTANCE_CLIP, SMALL, neighbours_of
from treeforge.inducers.forge.points.fit import Fit
from treeforge.objectives.classes import Classes
from treeforge.trees import axis
from treeforge.trees.design import Design

MOST_ROWS, MOST_WORK = 16_384, 4e9  # that are looked at, and multiply-adds for the products of their columns
NEARLY = 0.92  # of a fit's gain; where the risk rises smoothly, one cut of the scores gains about three quarters
LITTLE, MUCH = 0.05, 0.3  # of the log loss; real risks, with their noise, mostly lie between
TELLING_PRODUCT = 1.0  # nats beyond what the best of so many products gains by luck
TELLING_NEIGHBOURS = 2.3  # standard errors, which noise reaches one time in a hundred
TINY = 1e-9  # residuals that are all zero show nothing


def has_leftovers(fit: Fit) -> bool:
    return _may_hide_a_pattern(fit) or _is_nearly_a_step(fit) or _a_product_tells(fit) or _neighbours_agree(fit)


def _may_hide_a_pattern(fit: Fit) -> bool:
    """Whether the fit found next to nothing; or so much, in rows too few for the tests below, that a rule is likely."""
    whole = float(Classes().impurity(fit.nodes[0].totals))
    explained = whole - fit.solution.loss
    return explained < LITTLE * whole or (explained > MUCH * whole and len(fit.problem.sample) <= SMALL)


def _is_nearly_a_step(fit: Fit) -> bool:
    """Whether the risk jumps at one score, as under a sharp rule with some wrong labels."""
    root, objective = fit.nodes[0], Classes()
    step = axis.best_cuts(fit.solution.scores[None], objective.row_statistics(root.sample, root.rows), objective)
    return bool(step.score[0] * root.weight > NEARLY * (objective.impurity(root.totals) - fit.solution.loss))


def _a_product_tells(fit: Fit) -> bool:
    """Whether the product of two columns would lower the loss, by one Newton step. That shows slanted bends."""
    design = Design(fit.problem.sample)
    rows = np.arange(min(len(design.sample), MOST_ROWS, int(MOST_WORK / design.width**2) + 1))
    x, residuals = design.matrix(rows).clip(-DISTANCE_CLIP, DISTANCE_CLIP), fit.solution.residuals[rows]
    # Twice the curvature, half of it from the residuals themselves, so that one surprising row proves little.
    noise = fit.solution.curvatures[rows] + residuals**2 / design.sample.multiplicity[rows].astype(np.float32)
    gains: Floats = ((x.T * residuals) @ x) ** 2 / ((x.T**2 * noise) @ x**2 + 1)
    return bool(gains.max() > math.log(gains.size / 2) + TELLING_PRODUCT)


def _neighbours_agree(fit: Fit) -> bool:
    """Whether near rows have like residuals. Among few columns that shows any pattern, such as parity."""
    sample = fit.problem.sample.take(np.arange(min(len(fit.problem.sample), SMALL)))
    residuals, nearest = fit.solution.residuals, neighbours_of(Design(sample), np.ones(len(sample.features)))
    products = residuals[: len(sample)] * residuals[nearest].mean(axis=1)
    return bool(products.sum() > TELLING_NEIGHBOURS * math.sqrt(2 * products @ products + TINY))  # pairs count twice
