"""A Pass's recorded times across runs and commits."""
