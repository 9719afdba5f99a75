"""A small attention layer in fp16, with a C kernel for its embedding."""

import subprocess
import tempfile

import numpy as np
from data import BIAS, IDS, TABLE, WEIGHT
from recorder import STAGE, Recorder

TILE = 256
op = Recorder()


def gather(table, ids):
    rows = subprocess.run([kernel], input=table.tobytes() + ids.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    return np.frombuffer(rows, np.float16).reshape(len(ids), -1)


def softmax(scores):
    powers = op("exp", np.exp, scores)
    return op("div", np.divide, powers, op("sum", lambda x: x.sum(-1, keepdims=True), powers))


def add_bias(x, bias):
    """A tile at a time, as a vector unit would."""
    flat, spread = x.flatten(), np.resize(bias, x.size)
    for tile in range(x.size // TILE):
        flat[tile * TILE : (tile + 1) * TILE] += spread[tile * TILE : (tile + 1) * TILE]
    return flat.reshape(x.shape)


def forward():
    x = op("embedding", gather, TABLE, IDS)
    scores = op("matmul", np.matmul, x, x.T / 8)
    mixed = op("matmul", np.matmul, softmax(scores), x)
    return op("add", add_bias, op("matmul", np.matmul, mixed, WEIGHT), BIAS)


with tempfile.TemporaryDirectory() as build:
    kernel = f"{build}/gather"
    flags = ["-g", "-fsanitize=address"] if STAGE == "sanitize" else ["-O2"]
    subprocess.run(["cc", *flags, "gather.c", "-o", kernel], check=True)
    for op.step in range(4 if STAGE == "profile" else 1):
        forward()
op.close()
