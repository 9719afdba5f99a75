"""Pass timings from compilers' logs."""
