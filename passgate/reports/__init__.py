"""The reports: one writer, a module for each report, and what they are made of."""
