"""A projection and a layer normalisation, worked out eight rows at a time."""

import numpy as np
from inputs import HIDDEN, TOKENS, WIDTH, make_inputs
from verify import pass_verify_save

TILE = 8
EPSILON = 1e-5


def kernel(x, weight, gamma):
    out = np.empty((TOKENS, HIDDEN), np.float16)
    for row in range(0, TOKENS, TILE):
        hidden = x[row : row + TILE] @ weight
        pass_verify_save(hidden, "1_project")
        centred = hidden - hidden.mean(-1, keepdims=True)
        squares = (centred * centred).sum(-1, keepdims=True)
        variance = squares / WIDTH
        deviation = np.sqrt(variance + EPSILON)
        normed = centred / deviation
        pass_verify_save(normed, "2_norm")
        result = (normed * gamma).astype(np.float16)
        pass_verify_save(result, "3_output")
        out[row : row + TILE] = result
    return out


if __name__ == "__main__":
    kernel(*make_inputs())
