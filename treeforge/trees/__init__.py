"""Trees under construction, in NumPy: growing, pruning and rounding drafts."""
