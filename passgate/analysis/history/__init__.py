"""A Pass's time across runs and commits."""
