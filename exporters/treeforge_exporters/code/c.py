"""One C99 header, also valid C++, with no allocation and no C library."""

from treeforge_exporters.code.c_float import C
from treeforge_exporters.code.c_integer import IntegerC
from treeforge_schemas import Model


def render(model: Model, name: str) -> str:
    return (IntegerC if model.quantized else C)(model, name).header()
