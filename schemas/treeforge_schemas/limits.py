"""The sizes past which treeforge refuses its input."""

COLUMNS = 10_000
CLASSES = 1_000
LEVELS = 10_000
NAME_LENGTH = 1_000
NODES = 200_000
MODEL_BYTES = 256 * 2**20
SEARCH_BYTES = 4 * 2**30
