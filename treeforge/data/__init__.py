"""Rows in memory: the data set that the reader makes, and the sample that inducers search."""
