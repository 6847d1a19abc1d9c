"""A file's rows on their way through a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from treeforge.cli.groups import Given
from treeforge.cli.output import notify
from treeforge.dataset import Floats
from treeforge.tables.formats import read_tables
from treeforge.tables.matching import align, columns_for
from treeforge.tables.table import Format, Table
from treeforge_schemas import Model, counted, quoted


def batches(model: Model, path: Path, form: Given, verbatim: Sequence[str] = ()) -> Iterator[tuple[Table, Floats]]:
    """Each part of the file, with its columns as the model reads them. Unseen categories are reported at the end."""
    names = [feature.name for feature in model.features]
    text = [model.target, *verbatim, *(feature.name for feature in model.features if feature.kind == "categorical")]
    unseen: Counter[str] = Counter()
    for table in read_tables(path, Format(**form), text, [*names, model.target]):
        align(table, model)
        yield table, columns_for(table, model, unseen)
    for name, count in (+unseen).items():
        notify(f"Column {quoted(name)}: {counted(count, 'row')} had a category unseen in training, read as missing.")
