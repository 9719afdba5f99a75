"""Sampled stacks: reading, attribution to a Pass, hot spots and flame graphs."""
