"""The same computation in float64, on all rows at once."""

import os
from pathlib import Path

import numpy as np
from inputs import make_inputs

FOLDER = Path(os.environ.get("PASSGATE_GOLDENS", "build/golden"))


def save(tensor, name):
    FOLDER.mkdir(parents=True, exist_ok=True)
    np.save(FOLDER / f"golden_{name}.npy", tensor)


def golden(x, weight, gamma):
    hidden = x @ weight
    save(hidden, "1_project")
    centred = hidden - hidden.mean(-1, keepdims=True)
    variance = hidden.var(-1, keepdims=True)
    normed = centred / np.sqrt(variance + 1e-5)
    save(normed, "2_norm")
    save(normed * gamma, "3_output")


if __name__ == "__main__":
    golden(*(each.astype(np.float64) for each in make_inputs()))
