"""Built programs and libraries: how they were compiled, and which of them a process loaded."""
