"""Recording a PyTorch program with the user's own msprobe."""
