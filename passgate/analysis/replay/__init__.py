"""Run a dumped operator again on the CPU, from its saved inputs."""
