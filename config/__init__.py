"""Data: targets, parameters and advice."""
