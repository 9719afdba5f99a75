"""Bisection on a real repository: its copy, its record of runs, and the two kinds of question."""
