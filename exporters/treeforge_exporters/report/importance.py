"""How much each feature matters to a tree."""

from treeforge_schemas import Branch, Linear, Model, Term
from treeforge_schemas.model import spread_of


def _gini(counts: list[float]) -> float:
    return sum(counts) - sum(count**2 for count in counts) / (sum(counts) or 1)


def importances(model: Model) -> list[float]:
    """Shares of the fall in Gini impurity. A linear split's fall goes to its terms by weight times spread."""
    totals = [0.0] * len(model.features)
    for node in model.nodes:
        if isinstance(node, Branch):
            fall = max(0, _gini(node.counts) - _gini(model.nodes[node.yes].counts) - _gini(model.nodes[node.no].counts))
            terms = node.split.terms if isinstance(node.split, Linear) else [Term(feature=node.split.feature, weight=1)]
            influences = [abs(term.weight) * spread_of(model.features[term.feature]) for term in terms]
            whole = sum(influences)
            for term, influence in zip(terms, influences, strict=True):
                totals[term.feature] += fall * influence / whole
    whole = sum(totals) or 1
    return [total / whole for total in totals]
