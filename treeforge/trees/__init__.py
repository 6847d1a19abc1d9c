"""Trees in NumPy: routing rows under the numeric contract, and growing, pruning and finishing drafts."""
