"""Timing a function, a class or a whole process from outside, with no timing log and no change to any file."""
