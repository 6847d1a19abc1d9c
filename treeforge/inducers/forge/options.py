"""The options of forge."""

from pydantic import Field

from treeforge.inducers.options import Options


class ForgeOptions(Options):
    restarts: int = Field(2, ge=1, le=1_000, description="Independent searches, of which the best is kept.")
