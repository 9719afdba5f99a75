"""Versions and variables that decide a result."""
