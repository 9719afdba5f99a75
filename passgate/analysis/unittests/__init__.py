"""Which unit tests exist, and which really ran."""
