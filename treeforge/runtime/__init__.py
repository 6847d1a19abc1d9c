"""Run a model on rows, under the numeric contract. Nothing here trains."""
