"""Tensor files, read lazily and without torch."""
