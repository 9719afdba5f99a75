"""Which earlier tests make a test fail."""
