"""NPU profiles."""
