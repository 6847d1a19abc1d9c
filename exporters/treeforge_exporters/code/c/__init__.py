"""One C99 header, also valid C++, with no allocation and no C library."""

from treeforge_exporters.code.c.floating import FloatHeader
from treeforge_exporters.code.c.header import Header
from treeforge_exporters.code.c.integer import IntegerHeader
from treeforge_schemas import Model


def header_for(model: Model, name: str) -> Header:
    return (IntegerHeader if model.quantized else FloatHeader)(model, name)


def render(model: Model, name: str) -> str:
    return header_for(model, name).text()
