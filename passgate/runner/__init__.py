"""Execution on Prefect. No other package imports it."""
