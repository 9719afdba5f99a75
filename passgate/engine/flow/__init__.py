"""From YAML to a checked flow with its settings."""
