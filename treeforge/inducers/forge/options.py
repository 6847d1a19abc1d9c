"""The options of forge."""

from typing import Literal

import numpy as np
from pydantic import Field

from treeforge.data.sample import Sample
from treeforge.inducers.forge.signs import signs_of
from treeforge.inducers.options import Options

USUAL_LEAVES = 128  # or two a class, unless max_leaves says otherwise

# Fitting takes time in the square of the leaves, and a gate learns nothing from rows that hardly ever reach it.
MOST_LEAVES = 1_024
DEEPEST = 24

Sign = Literal[-1, 0, 1]


class ForgeOptions(Options):
    restarts: int = Field(2, ge=1, le=1_000, description="Independent searches, of which the best is kept.")
    plain: bool = Field(False, description="Give each leaf one risk or number, and use no tables of points.")
    keep_wild: bool = Field(False, description="Fit a number's few far, unexplained targets too, as real ones.")
    monotonic_cst: dict[str | int, Sign] | list[Sign] | None = Field(
        None,
        description="By column: 1 if the number or second class's risk may only rise with it, -1 if only fall.",
    )

    def check(self, sample: Sample) -> None:
        if not self.fits_score(sample):  # which reads the constraints itself
            signs_of(self.monotonic_cst, sample)

    def fits_score(self, sample: Sample) -> bool:
        return sample.is_regression or (sample.n_classes == 2 and bool(np.ptp(sample.labels) or sample.augmented))

    @property
    def is_plain(self) -> bool:
        """A table of one term would be no use, so thresholds alone make a plain tree."""
        return self.plain or self.max_terms == 1

    def leaf_cap(self, n_classes: int) -> int:
        return min(self.max_leaves or max(USUAL_LEAVES, 2 * n_classes), MOST_LEAVES)

    @property
    def depth_cap(self) -> int:
        return min(self.max_depth or DEEPEST, DEEPEST)
