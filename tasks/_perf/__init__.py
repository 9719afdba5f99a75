"""What the tasks of pass-perf and pass-survey share."""
