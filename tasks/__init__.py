"""What a step can do, one module each."""
