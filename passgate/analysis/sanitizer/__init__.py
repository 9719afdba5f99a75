"""Memory checkers' logs."""
