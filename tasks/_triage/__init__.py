"""What the tasks of the triage flow share."""
