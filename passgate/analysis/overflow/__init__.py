"""The first operator that makes Inf or NaN."""
