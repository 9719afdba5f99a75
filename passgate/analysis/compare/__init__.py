"""Golden tensors against actual ones."""
