"""The options of oc1-de and de-odt."""

from typing import Literal, Self

from pydantic import Field

from treeforge.inducers.options import Options
from treeforge.objectives.criteria import CriterionName
from treeforge.trees import pruning
from treeforge.trees.draft import Node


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

    def sharing_terms(self, n_classes: int) -> Self:
        """With a cap on a split's terms that leaves enough of the total for as many splits as there are classes."""
        if self.max_total_terms is None:
            return self
        share = max(1, self.max_total_terms // n_classes)
        return self.model_copy(update={"max_terms": min(share, self.max_terms or share)})

    def prune(self, root: Node) -> None:
        if self.pruning == "error-based":
            pruning.prune_error_based(root)
        elif self.pruning == "cost-complexity":
            pruning.prune_cost_complexity(root, self.ccp_alpha)
        pruning.limit_leaves(root, self.max_leaves)
        pruning.limit_terms(root, self.max_total_terms)


class DEODTOptions(DEOptions):
    refine: bool = Field(True, description="Grow a subtree greedily under each impure leaf before pruning.")
    refine_gain: float = Field(2, ge=0, description="The rows that each leaf of such a subtree must put right.")
