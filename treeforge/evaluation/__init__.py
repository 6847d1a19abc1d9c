"""Cross-validation, and what is built on it: comparisons of methods, and accuracy against size."""
