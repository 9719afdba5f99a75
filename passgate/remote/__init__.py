"""Runs on a team's worker, from both sides."""
