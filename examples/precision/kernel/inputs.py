"""The inputs that the kernel and its golden share."""

import numpy as np

TOKENS, WIDTH, HIDDEN = 24, 32, 48


def make_inputs():
    random = np.random.default_rng(0)
    x = random.standard_normal((TOKENS, WIDTH), dtype=np.float32)
    weight = random.standard_normal((WIDTH, HIDDEN), dtype=np.float32) / 4
    gamma = 1 + random.standard_normal(HIDDEN, dtype=np.float32) / 10
    return x, weight, gamma
