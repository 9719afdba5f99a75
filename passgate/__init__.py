"""A workflow orchestrator whose steps are gated by evidence."""

__version__ = "0.1.0"
