"""The model's input and weights, which both sides share."""

import numpy as np

_random = np.random.default_rng(7)
IDS = _random.integers(0, 50, 32).astype(np.int32)
TABLE = _random.normal(0, 1.2, (50, 64)).astype(np.float16)
WEIGHT = _random.normal(0, 0.125, (64, 129)).astype(np.float16)
BIAS = _random.normal(0, 0.2, 129).astype(np.float16)
