"""Columns read as categories or as class labels."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from treeforge.data.arrays import Floats, Ints, recode
from treeforge.tables.numbers import as_text
from treeforge.tables.table import Table, folded

SLIP = 0.1  # the most rows that a misspelling has, as a share of the right spelling's


class Categories(NamedTuple):
    levels: list[str]  # sorted
    codes: Floats  # NaN is missing

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes[~np.isnan(self.codes)].astype(np.intp), minlength=len(self.levels))

    def renamed(self, names: list[str]) -> "Categories":
        """Levels that get the same name become one."""
        if names == self.levels:
            return self
        codes = {name: code for code, name in enumerate(sorted(set(names)))}
        return Categories(list(codes), recode(self.codes, [codes[name] for name in names]))

    def first_row(self, level: str) -> int:
        return int((self.codes == self.levels.index(level)).argmax())


def read_categories(table: Table, index: int, real: Collection[Any] = ()) -> Categories:
    """A cell in `real` is a level even if it looks like a missing mark.

    Stored strings keep their padding, because an application will hand the same strings to an export.
    """
    marks = {"", *table.format.missing} if table.typed else set(table.format.marks)
    encoded = as_text(table.columns[index], trim=not table.typed).combine_chunks().dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    texts = encoded.dictionary.take(order).to_pylist()
    kept = np.array([text not in marks or text in real for text in texts], bool)
    new = np.full(len(texts), np.nan)
    new[order[kept]] = np.arange(kept.sum())
    levels = [text for text, keep in zip(texts, kept, strict=True) if keep]
    found = Categories(levels, recode(encoded.indices.to_numpy(zero_copy_only=False), new))
    return found if table.typed else found.renamed([unicodedata.normalize("NFC", level) for level in levels])


def without_slips(found: Categories) -> Categories:
    """A rare spelling of a word, in another case, joins the usual one."""
    sizes, usual = found.sizes, {}
    for k in np.argsort(sizes, kind="stable").tolist():
        usual[folded(found.levels[k])] = k
    meant = [usual[folded(level)] for level in found.levels]
    slips = (len(found.levels[k]) > 1 and sizes[k] <= SLIP * sizes[j] for k, j in enumerate(meant))
    return found.renamed([found.levels[meant[k] if slip else k] for k, slip in enumerate(slips)])


def typed_labels(texts: list[str]) -> list[Any]:
    """Labels as integers or booleans where that loses nothing; otherwise as they are."""
    if set(texts) <= {"False", "True"}:
        return [text == "True" for text in texts]
    if all(re.fullmatch(r"[-+\u2212]?(0|[1-9][0-9]{0,17})([.,]0{1,2})?", text) for text in texts):
        return [int(re.split("[.,]", text.replace("\u2212", "-"))[0]) for text in texts]
    return list(texts)
