"""What the two differential-evolution methods of Rivera-Lopez and Canul-Reich (2018) share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.options import Options
from treeforge.objectives.criteria import CriterionName
from treeforge.trees import pruning
from treeforge.trees.design import Design
from treeforge.trees.draft import Node

if TYPE_CHECKING:
    from treeforge.inducers.de.hyperplanes import Problem, Search

BYTES_A_GENE = 20  # the population, its trials and their copies


class DEOptions(Options):
    population_size: int | None = Field(
        None, ge=4, le=100_000, description="Members of the population (DE: five a gene, within 250 to 500)."
    )
    generations: int = Field(200, ge=0, le=10_000_000, description="Generations to evolve.")
    first_scale: float = Field(0.5, gt=0, le=2, description="DE's scale factor F in the first generation.")
    last_scale: float = Field(0.1, gt=0, le=2, description="F in the last generation.")
    crossover_rate: float = Field(0.9, ge=0, le=1, description="DE's crossover rate CR.")
    criterion: CriterionName = Field("twoing", description="How splits are compared.")
    pruning: Literal["error-based", "cost-complexity", "none"] = Field("error-based", description="How to prune.")
    ccp_alpha: float = Field(
        0.005, ge=0, le=1, description="In cost-complexity pruning, the share of rows that a leaf must put right."
    )

    def members(self, genes: int) -> int:
        return self.population_size or min(max(5 * genes, 250), 500)

    def prune(self, root: Node) -> None:
        if self.pruning == "error-based":
            pruning.prune_error_based(root)
        elif self.pruning == "cost-complexity":
            pruning.prune_cost_complexity(root, self.ccp_alpha)
        pruning.limit_leaves(root, self.max_leaves)

    def evolve(
        self, search: "Search", problems: list["Problem"], genes: Floats, keep_going: Callable[[float], bool]
    ) -> tuple[Floats, Floats, list[float]]:
        """Evolve a population [members, genes] for each problem; give the last ones, their fitness and a history."""
        import jax

        from treeforge.inducers.de import de, hyperplanes
        from treeforge.inducers.search import loop

        settings = de.Settings(self.first_scale, self.last_scale, self.crossover_rate, self.generations)
        task = settings, jax.tree.map(lambda *parts: np.stack(parts), *problems)
        last, history = loop.evolve(search, task, hyperplanes.unscored(genes), self.generations, keep_going, 1)
        return np.asarray(last.genes), np.asarray(last.fitness), history


def separating_planes(design: Design, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
    """Random hyperplanes [count, width] of unit normal, each between two rows of different classes."""
    rows = rows[np.argsort(design.sample.labels[rows], kind="stable")]
    labels = design.sample.labels[rows]
    first = rng.integers(len(rows), size=count)
    start, stop = (np.searchsorted(labels, labels[first], side) for side in ("left", "right"))
    second = (stop + rng.integers(len(rows) - (stop - start))) % len(rows)
    a, b = design.matrix(rows[first]), design.matrix(rows[second])
    planes = a - b
    planes /= np.linalg.norm(planes, axis=1, keepdims=True) + 1e-20
    planes[:, -1] = -(planes * (b + rng.uniform(0.05, 0.95, (count, 1)) * (a - b))).sum(axis=1)
    return planes
