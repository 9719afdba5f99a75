"""The source that a run speaks for: snapshots, digests, and putting them back on disk."""
