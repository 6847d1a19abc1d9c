"""Stratified folds that depend only on the labels and the seed."""

import warnings

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from treeforge.data.arrays import Ints
from treeforge_schemas import TreeforgeError


def stratified(labels: Ints, folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """The training and test rows of each fold. A class with fewer rows than folds is absent from some."""
    if not 2 <= folds <= len(labels):
        raise TreeforgeError(f"{len(labels):,} rows cannot make {folds:,} folds. Ask for 2 to {len(labels):,}.")
    splitter = StratifiedKFold if np.bincount(labels).max() >= folds else KFold
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return list(splitter(folds, shuffle=True, random_state=seed % 2**32).split(labels, labels))
