"""Genetic programming of axis-parallel trees (Karakatič and Podgorelec, 2014)."""
