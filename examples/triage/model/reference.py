"""The same layer in fp32, as plainly as it can be written."""

import numpy as np
from data import BIAS, IDS, TABLE, WEIGHT
from recorder import Recorder

op = Recorder()
table, weight, bias = (tensor.astype(np.float32) for tensor in (TABLE, WEIGHT, BIAS))

x = op("embedding", lambda table, ids: table[ids], table, IDS)
scores = op("matmul", np.matmul, x, x.T / 8)
powers = op("exp", np.exp, op("sub", np.subtract, scores, op("amax", lambda x: x.max(-1, keepdims=True), scores)))
shares = op("div", np.divide, powers, op("sum", lambda x: x.sum(-1, keepdims=True), powers))
op("add", np.add, op("matmul", np.matmul, op("matmul", np.matmul, shares, x), weight), bias)
op.close()
