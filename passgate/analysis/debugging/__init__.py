"""What people write and change while they debug: hypotheses, quoted evidence, probes and fixes."""
