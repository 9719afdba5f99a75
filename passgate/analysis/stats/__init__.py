"""Deciding that a change in a measurement is real."""
