"""The subjects of the demos."""
