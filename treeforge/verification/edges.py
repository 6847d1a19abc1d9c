"""Move rows onto the boundary of a sum, and to the nearest values on either side of it."""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.runtime.contract import total
from treeforge.verification.regions import Boundary
from treeforge_schemas import Feature, Term, int16

MOST_TERMS = 8  # of a sum, that are probed one by one
PAIRED_TERMS = 3  # that are also probed in pairs
SEARCHED = 1_024  # codes to either side


def changed(rows: Floats, feature: int, values: Floats | float) -> Floats:
    rows = rows.copy()
    rows[feature] = values
    return rows


def margins(boundary: Boundary, features: list[Feature], rows: Floats) -> Floats:
    return total(boundary.terms, features, rows, np.arange(rows.shape[1])) - boundary.threshold


def _root(boundary: Boundary, features: list[Feature], rows: Floats, term: Term) -> Floats:
    """The value of a term's column that puts each row on the boundary, by a Newton step from inside its clamp."""
    on_column = [other for other in boundary.terms if other.feature == term.feature and not other.operand.is_indicator]
    x = np.nan_to_num(rows[term.feature]).clip(term.operand.low, term.operand.high) * term.operand.is_clamped
    slope = sum(other.weight * ((other.operand.low <= x) & (x <= other.operand.high)) for other in on_column)
    result: Floats = x - margins(boundary, features, changed(rows, term.feature, x)) / slope
    return result


def float_edges(boundary: Boundary, features: list[Feature], seeds: Floats) -> Iterator[Floats]:
    """The seeds moved onto the boundary, and one float32 step to either side of it."""
    numeric = [term for term in boundary.terms if not term.operand.is_indicator]

    def solved(rows: Floats, term: Term) -> Floats:
        return changed(rows, term.feature, _root(boundary, features, rows, term))

    moves = [(solved(seeds, term), term) for term in numeric[:MOST_TERMS]]
    # With a second column near zero, its steps are tiny, and the sum comes within a rounding error of a tie.
    for coarse, fine in permutations(numeric[:PAIRED_TERMS], 2):
        moves.append((solved(solved(changed(seeds, fine.feature, 0), coarse), fine), fine))
    # A missing value beside the boundary tests what is imputed for it.
    for k, term in enumerate(numeric if len(numeric) > 1 else []):
        moves.append((solved(changed(seeds[:, :1], term.feature, np.nan), numeric[k - 1]), numeric[k - 1]))
    for rows, term in moves:
        yield rows
        for side in (-np.inf, np.inf):
            yield changed(rows, term.feature, np.nextafter(rows[term.feature], np.float32(side)))


def whole_edges(boundary: Boundary, features: list[Feature], seeds: Floats) -> Iterator[Floats]:
    """Whole codes on both sides of the boundary, with two columns searched for the sums that come nearest to it."""
    numeric = [term for term in boundary.terms if not term.operand.is_indicator][:PAIRED_TERMS]
    between = boundary._replace(threshold=boundary.threshold + 0.5)
    for seed, solved, varied in product(seeds.T, numeric, numeric):
        shifts = np.arange(-SEARCHED, SEARCHED) if varied is not solved else np.zeros(1)
        rows = changed(
            seed[:, None].repeat(len(shifts), 1), varied.feature, np.nan_to_num(seed[varied.feature]) + shifts
        )
        exact = np.nan_to_num(_root(between, features, rows, solved))
        for whole in (np.floor(exact), np.ceil(exact)):
            best = [(abs(whole - exact) + (abs(whole) > int16.MOST)).argmin()]
            yield changed(rows[:, best], solved.feature, whole[best].clip(-int16.MOST, int16.MOST))
