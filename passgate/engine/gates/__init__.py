"""Judging a run's evidence. Nothing here changes a run."""
