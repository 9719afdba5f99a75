"""Everything that changes a run: attempts, submissions and rounds."""
