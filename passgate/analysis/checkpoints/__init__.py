"""A kernel's checkpoints against a golden function's."""
