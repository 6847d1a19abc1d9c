"""Options that every method takes. A method's options model gives both fronts their defaults, bounds and help."""

from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from treeforge.data.sample import Sample
from treeforge_schemas import TreeforgeError, limits


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    max_leaves: int | None = Field(None, ge=1, description="The most leaves that the tree may have.")
    max_depth: int | None = Field(None, ge=1, description="The most questions on the way to a leaf.")
    max_terms: int | None = Field(None, ge=1, description="The most columns in a split; 1 gives simple thresholds.")
    max_total_terms: int | None = Field(None, ge=1, description="The most terms in the whole model.")
    min_samples_leaf: int | None = Field(
        None,
        ge=1,
        validation_alias=AliasChoices("min_samples_leaf", "min_leaf_rows"),
        description="The fewest training rows that a leaf may have.",
    )
    time_limit: float | None = Field(None, gt=0, description="Seconds after which the best tree so far is finished.")
    costs: dict[tuple[Any, Any] | str, float] | None = Field(
        None, description="What each (actual, predicted) pair of classes costs. Other errors cost 1."
    )

    def check(self, sample: Sample) -> None:
        """Refuse options that do not suit these rows."""

    def fits_score(self, sample: Sample) -> bool:
        """Whether the method fits points to these rows, which even a single leaf can hold."""
        return False

    def affordable(self, leaves: int) -> int:
        """So many leaves, or as many as the cap on terms allows, since every split has at least one."""
        return min(leaves, (self.max_total_terms or leaves) + 1)


def check_memory(needed: float, remedy: str) -> None:
    if needed > limits.SEARCH_BYTES:
        raise TreeforgeError(
            f"This search would need about {needed / 2**30:,.0f} GB, and the limit is {limits.SEARCH_BYTES >> 30} GB. "
            + remedy
        )
