"""Child processes, their output, and the lock that keeps measurements apart."""
