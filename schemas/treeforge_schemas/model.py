"""The model document, in the current version of the format."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from treeforge_schemas import int16, limits
from treeforge_schemas.errors import quoted
from treeforge_schemas.features import PLAIN, CategoricalFeature, Feature, NumericFeature, Reading
from treeforge_schemas.nodes import Branch, Leaf, Node, Output
from treeforge_schemas.parts import Double, Index, Name, Part, distinct, omitted
from treeforge_schemas.sums import Category, Mention, Points, Split, Term, mentions

VERSION = 2
PROBABILITY_SLACK = 1e-3  # in a leaf's sum, so that probabilities written with three decimals are accepted

Label = str | int | bool
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Training(Part):
    """How the model was made. `figures` are its scores on the training rows, and `cross_validation` holds the number
    of folds and the mean scores over them.

    `fidelity` says how well it imitates its teacher on rows that were held out. `wild_rows` had targets that were set
    aside as slips. In a model with a score, `importances` are the standard deviations of the columns' contributions.
    """

    method: Name
    options: dict[str, bool | int | float | str]
    seed: Index
    rows: Index
    data_hash: str
    figures: dict[Name, Double] | None = None
    importances: dict[Name, Annotated[Double, Field(ge=0)]] | None = None
    cross_validation: dict[Name, Double] | None = None
    fidelity: dict[Name, Double] | None = None
    wild_rows: Index = omitted(0)
    treeforge_version: Name


class Model(Part):
    """A decision tree with everything needed to run, explain and export it. The first node is the root.

    `headerless_columns` is the width of a training file that had no header.
    `former_hash` is the hash that a model had in the older format from which it was migrated.
    """

    format: Literal["treeforge"]
    version: Literal[2]
    task: Literal["classification", "regression"]
    inputs: Literal["float32", "int16"] = "float32"
    output: Output
    target: Name
    target_reading: Reading = omitted(PLAIN)
    headerless_columns: Index | None = None
    classes: Annotated[
        list[Name] | list[Int64] | list[bool], Field(max_length=limits.CLASSES), AfterValidator(distinct)
    ]
    features: Annotated[
        list[Annotated[Feature, Field(discriminator="kind")]], Field(min_length=1, max_length=limits.COLUMNS)
    ]
    nodes: Annotated[list[Annotated[Node, Field(discriminator="kind")]], Field(min_length=1, max_length=limits.NODES)]
    training: Training
    former_hash: str | None = None

    @classmethod
    def of(
        cls,
        target: str,
        classes: list[Any],
        features: list[Feature],
        nodes: list[Node],
        training: Training,
        output: Output | None = None,
        **others: Any,
    ) -> Self:
        """A model in the current format; by default, one whose leaves hold probabilities."""
        output = output or Output(kind="probabilities")
        return cls(
            format="treeforge",
            version=2,
            task="regression" if output.kind == "number" else "classification",
            output=output,
            target=target,
            classes=classes,
            features=features,
            nodes=nodes,
            training=training,
            **others,
        )

    def changed(self, **fields: Any) -> Self:
        """A checked copy with other fields. It is another model, so exports of the former one are not its own."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_validate(kept | {"former_hash": None} | fields)

    @cached_property
    def branches(self) -> dict[int, Branch]:
        """By position in the node list, as are `leaves` and `tables`."""
        return {index: node for index, node in enumerate(self.nodes) if isinstance(node, Branch)}

    @cached_property
    def leaves(self) -> dict[int, Leaf]:
        return {index: node for index, node in enumerate(self.nodes) if isinstance(node, Leaf)}

    @cached_property
    def tables(self) -> dict[int, Points]:
        return {index: node.points for index, node in enumerate(self.nodes) if node.points}

    @cached_property
    def splits(self) -> list[Split]:
        return [node.split for node in self.branches.values()]

    @cached_property
    def parents(self) -> dict[int, int]:
        return {child: index for index, node in self.branches.items() for child in (node.yes, node.no)}

    def path(self, index: int) -> list[int]:
        """The nodes from the root to this one."""
        upward = [index]
        while upward[-1]:
            upward.append(self.parents[upward[-1]])
        return upward[::-1]

    @cached_property
    def mentions(self) -> list[Mention]:
        """Every reading of a column, in splits and in tables."""
        return [mention for node in self.nodes for mention in _mentions_at(node)]

    @cached_property
    def terms(self) -> list[Term]:
        """The terms of all sums."""
        return [mention for mention in self.mentions if isinstance(mention, Term)]

    @cached_property
    def used_features(self) -> list[int]:
        return sorted({mention.feature for mention in self.mentions})

    @cached_property
    def takes_doubles(self) -> bool:
        """Whether a column that the tree reads has an origin, and so must not be rounded to float32 beforehand."""
        return any(self.features[i].reading.origin for i in self.used_features)

    @cached_property
    def converts_inputs(self) -> bool:
        """Whether more happens to an input than being rounded to float32."""
        marked = any(self.features[i].reading.missing_numbers for i in self.used_features)
        return marked or self.takes_doubles or self.quantized

    @cached_property
    def takes_plain_numbers(self) -> bool:
        """Whether an array of numbers needs no reader: the tree reads no category, missing mark or percentage."""
        used = [self.features[i] for i in self.used_features]
        return all(f.kind == "numeric" and f.reading.takes_plain_numbers for f in used)

    @property
    def quantized(self) -> bool:
        return self.inputs == "int16"

    @property
    def scored(self) -> bool:
        return self.output.kind != "probabilities"

    @property
    def n_leaves(self) -> int:
        return len(self.leaves)

    @property
    def n_terms(self) -> int:
        return len(self.mentions)

    @property
    def depth(self) -> int:
        depths = [0] * len(self.nodes)
        for index, node in self.branches.items():
            depths[node.yes] = depths[node.no] = depths[index] + 1
        return max(depths)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for problems in (_shape_problems, _output_problems, _node_problems, _integer_problems):
            for problem in problems(self):
                raise ValueError(problem)
        return self


def _mentions_at(node: Node) -> list[Mention]:
    return [*(node.points.terms if node.points else ()), *(mentions(node.split) if isinstance(node, Branch) else ())]


def _shape_problems(model: Model) -> Iterator[str]:
    if len({feature.name for feature in model.features}) < len(model.features):
        yield "two features have the same name"
    parents = [0] * len(model.nodes)
    for index, node in model.branches.items():
        for child in (node.yes, node.no):
            if not index < child < len(model.nodes):
                yield f"node {index} points to node {child}, which does not come after it in the list"
            parents[child] += 1
    for index, count in enumerate(parents[1:], 1):
        if count != 1:
            yield f"node {index} has {count} parents instead of one"


def _output_problems(model: Model) -> Iterator[str]:
    output, n_classes = model.output, len(model.classes)
    if (model.task == "regression") != (output.kind == "number"):
        yield f"{model.task} has no output of the kind {output.kind}"
    if not {"probabilities": n_classes > 0, "risk": n_classes == 2, "number": n_classes == 0}[output.kind]:
        yield f"an output of the kind {output.kind} cannot have {n_classes} classes"
    if output.cut and output.kind != "risk":
        yield "only a risk has a cut"
    is_bounded = output.bounds and output.kind == "number" and output.bounds[0] <= output.bounds[1]
    if (output.low, output.high) != (None, None) and not is_bounded:
        yield "only a number has a low and a high bound, which come together and in that order"
    if output.offset and not (model.quantized and output.kind == "number"):
        yield "only a quantized number has an offset"
    if output.scale != 1 and not (model.quantized and model.scored and int16.is_scale(output.scale)):
        yield "only a quantized score has a scale, which is a power of two"
    if model.tables and not model.scored:
        yield "a tree whose leaves hold probabilities has no points"


def _node_problems(model: Model) -> Iterator[str]:
    for index, node in enumerate(model.nodes):
        problems = [_mention_problem(model, mention) for mention in _mentions_at(node)]
        if len(node.counts) != max(len(model.classes), 1):
            problems.append("needs one count for each class")
        if isinstance(node, Leaf):
            problems.append(_leaf_problem(model, node))
        yield from (f"node {index} {problem}" for problem in problems if problem)


def _leaf_problem(model: Model, leaf: Leaf) -> str | None:
    if model.scored:
        return None if leaf.label is None and leaf.probabilities is None else "holds an answer, but the score gives it"
    probabilities = leaf.probabilities or []
    if len(probabilities) != len(model.classes) or abs(sum(probabilities) - 1) > PROBABILITY_SLACK:
        return "needs one probability for each class, adding up to 1"
    return "needs a label that is a class's position" if leaf.label not in range(len(model.classes)) else None


def _mention_problem(model: Model, mention: Mention) -> str | None:
    if mention.feature >= len(model.features):
        return f"reads feature {mention.feature}, which does not exist"
    if isinstance(mention, Term) and mention.weight == 0:
        return "has a term of weight zero"
    if isinstance(mention, Term) and mention.missing:
        return None
    feature = model.features[mention.feature]
    levels = mention.levels if isinstance(mention, Term | Category) else None
    if (levels is None) != isinstance(feature, NumericFeature):
        return f"reads {quoted(feature.name)} as if it were not {feature.kind}"
    if isinstance(feature, CategoricalFeature):
        for level in levels or ():
            if level not in feature.spellings or feature.levels[feature.spellings[level]] != level:
                return f"names a level that {quoted(feature.name)} does not have"
    return None


def _integer_problems(model: Model) -> Iterator[str]:
    for feature in model.features:
        if isinstance(feature, NumericFeature):
            uncoded = feature.scale is None and feature.offset is None
            if not (int16.is_coded(feature) if model.quantized else uncoded):
                yield f"the scale, offset or fill of {quoted(feature.name)} does not suit {model.inputs} inputs"
    if not model.quantized:
        return
    if not all(map(int16.fits, model.splits)):
        yield "a split has a fraction, or could overflow, which int16 inputs rule out"
    reaches: dict[int | None, float] = {None: 0}
    for index, node in enumerate(model.nodes):
        points = node.points or Points()
        reaches[index] = reaches[model.parents.get(index)] + int16.table_reach(points)
        if points.start % 1 or not int16.are_whole(points.terms) or reaches[index] > int16.MOST_SUM:
            yield f"the points of node {index} have a fraction, or could overflow, which int16 inputs rule out"
    if any(total % 1 or abs(total) > int16.MOST_SUM for total in (model.output.cut, *(model.output.bounds or ()))):
        yield "the cut or a bound is not an int32, as int16 inputs need"
