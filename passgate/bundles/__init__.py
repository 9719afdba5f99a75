"""Bundles: a run packed for a reviewer, signed, and checked against a commit on another machine."""
