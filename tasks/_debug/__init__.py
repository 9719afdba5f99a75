"""What the tasks of the debug flow share."""
