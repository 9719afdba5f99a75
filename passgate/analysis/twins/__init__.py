"""The other occurrences of faulty code, its callers, and which of them a fix left alone."""
