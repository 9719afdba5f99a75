"""How a command failed: its signature, its first error, and how many runs tell a flaky failure from none."""
