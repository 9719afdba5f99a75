"""What people write and change while they debug: hypotheses, quoted evidence, and probes that outstay their use."""
