"""Small parts that know nothing of flows or compilers."""
