"""The options of gp."""

from typing import Literal

from pydantic import Field

from treeforge.inducers.options import Options


class GPOptions(Options):
    population_size: int = Field(150, ge=2, le=100_000, description="Members of the population.")
    generations: int = Field(2_000, ge=0, le=10_000_000, description="Generations to evolve.")
    crossover: Literal["heuristic", "random"] = Field("heuristic", description="Which node crossover replaces.")
    crossover_rate: float = Field(1.0, ge=0, le=1, description="The probability of crossover.")
    mutation_rate: float = Field(0.1, ge=0, le=1, description="The share of offspring that mutate.")
    fitness: Literal["accuracy", "macro-f1"] = Field("accuracy", description="What evolution maximises.")
    node_ranking: Literal["accuracy", "f-score"] = Field(
        "accuracy", description="How heuristic crossover judges a subtree."
    )
    size_penalty: float = Field(0.003, ge=0, le=1, description="Fitness lost for each node.")
    leaf_labels: Literal["majority", "evolved"] = Field("majority", description="Where a leaf's class comes from.")
