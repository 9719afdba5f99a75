"""Finding the commit that brought in a failure or a slow-down, when runs are flaky and some commits are broken."""
