"""Flows, journals, evidence, source snapshots, gates and child processes."""
