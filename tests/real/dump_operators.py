"""Dump each operator that passgate replays, forward and backward, with the real msprobe.

Usage: python dump_operators.py FOLDER
"""

import json
import os
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from msprobe.pytorch import PrecisionDebugger

RUNS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16, "autocast": torch.float32}
CASES = []


def case(function, *shapes, positive=False):
    """msprobe replaces torch's functions as it starts, so each is looked up only when it is called."""
    CASES.append((function, shapes, positive))


X = (3, 5, 24)
UNARY = "exp expm1 square abs neg sin cos erf tanh sigmoid relu exp2 sinh cosh tan floor ceil sign isnan"
for n in UNARY.split():
    case(lambda x, n=n: getattr(torch, n)(x), X)
for n in ["log", "log1p", "sqrt", "rsqrt", "reciprocal", "log2", "log10"]:
    case(lambda x, n=n: getattr(torch, n)(x), X, positive=True)
ACTIVATIONS = "silu mish relu hardsigmoid hardswish relu6 hardtanh gelu leaky_relu elu softplus glu normalize"
for n in ACTIVATIONS.split():
    case(lambda x, n=n: getattr(F, n)(x * 3), X)
for f in [
    lambda x: F.gelu(x * 3, approximate="tanh"),
    lambda x: x.clamp(-0.3, 0.7),
    lambda x: x.clamp_min(0.1),
    lambda x: x.clamp_max(0.1),
    lambda x: x + 1.003,
    lambda x: 1.003 - x,
    lambda x: 2.1 / (x.abs() + 0.1),
    lambda x: x / 3.3,
    lambda x: x**3,
    lambda x: x.pow(2),
    lambda x: x.abs() ** -0.3,
    lambda x: 10000 ** x.tanh(),
    lambda x: x.masked_fill(x > 0.1, -1e4),
    lambda x: torch.where(x < 0, x, 0.3),
    lambda x: x.where(x > 0, x * 2),
    lambda x: (x * 9).long(),
    lambda x: x.half(),
    lambda x: x.float(),
    lambda x: x.bool(),
    lambda x: x.sum(),
    lambda x: x.sum(1),
    lambda x: x.mean((0, 2), keepdim=True),
    lambda x: x.mean(),
    lambda x: x.prod(1),
    lambda x: x.amax(1),
    lambda x: x.max(),
    lambda x: x.max(1)[0],
    lambda x: x.argmax(-1),
    lambda x: x.argmin(),
    lambda x: x.topk(3)[0],
    lambda x: x.var(-1),
    lambda x: x.std(1, unbiased=False),
    lambda x: x.norm(dim=-1),
    lambda x: x.cumsum(-1),
    lambda x: (x * 8).softmax(-1),
    lambda x: F.softmax(x, 1, dtype=torch.float32),
    lambda x: F.log_softmax(x * 8, -1),
    lambda x: x.permute(2, 0, 1),
    lambda x: x.transpose(0, 2),
    lambda x: x[0].t(),
    lambda x: x.flatten(1),
    lambda x: x[:, :1].expand(3, 4, 24),
    lambda x: torch.cat([x, x[:, :2]], 1),
    lambda x: torch.stack([x, x * 2], -1),
    lambda x: x.split(10, -1)[1],
    lambda x: x.chunk(2, 1)[0],
    lambda x: x.gather(1, torch.randint(0, 5, (2, 2, 24))),
    lambda x: x.index_select(1, torch.tensor([4, 0])),
    lambda x: x.repeat_interleave(2, dim=1),
    lambda x: x.repeat(2, 1, 2),
    lambda x: x.flip([1]),
    lambda x: torch.roll(x, (1, 2), (1, 2)),
    lambda x: x.tril(),
    lambda x: x.triu(1),
    lambda x: F.pad(x, (1, 2), value=3.0),
    lambda x: F.pad(x, (1, 2), "reflect"),
    lambda x: F.dropout(x, 0.1, False),
    lambda x: F.dropout(x, 0.1, True),
    lambda x: F.max_pool1d(x, 3, 2),
    lambda x: F.avg_pool1d(x, 3, 2, 1),
    lambda x: F.adaptive_avg_pool1d(x, 5),
    lambda x: F.interpolate(x, scale_factor=1.5, mode="linear"),
    lambda x: (x * 1).relu_(),
    lambda x: (x * 1)[0].relu_(),
    lambda x: (x * 1).view(3, 5, 24).relu_(),
    lambda x: (x * 1).add_(x, alpha=0.3),
    lambda x: F.cross_entropy(x * 5, torch.randint(0, 5, (3, 24))),
    lambda x: F.cross_entropy(x[0] * 5, torch.tensor([1, -100, 3, 4, 5]), reduction="none"),
    lambda x: F.cross_entropy(x[0], torch.tensor([1, 2, 3, 4, 5]), x[1, 0].detach().abs(), reduction="sum"),
    lambda x: F.nll_loss(x[0], torch.tensor([1, 2, 3, 4, 5])),
]:
    case(f, X)
for f in [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: torch.max(a, b),
    lambda a, b: torch.minimum(a, b),
    lambda a, b: torch.addcmul(a, a, b),
    lambda a, b: a >= b,
    lambda a, b: a * b.float(),
]:
    case(f, X, (5, 1))
case(lambda a, b: F.mse_loss(a, b), X, X)
case(lambda a, b: F.l1_loss(a, b), X, X)
case(lambda a, b: a @ b, (9, 700), (700, 9))
case(lambda a, b: a @ b, (2, 8, 8), (2, 8, 8))
case(lambda a, b: torch.bmm(a, b), (2, 8, 8), (2, 8, 8))
case(lambda a, b: a @ b, (2, 3, 8, 9), (9, 4))
case(lambda a, b: a @ b, (8, 9), (9,))
case(lambda a, b: torch.outer(a, b), (8,), (9,))
case(lambda a, b: torch.einsum("bij,bkj->bik", a, b), X, X)
case(lambda x, a, b: torch.addmm(x, a, b), (7,), (9, 300), (300, 7))
case(lambda x, a, b: torch.baddbmm(x, a, b, beta=0.5, alpha=0.3), (2, 1, 7), (2, 9, 30), (2, 30, 7))
for x in [(16, 16), (2, 5, 16)]:
    case(lambda *a: F.linear(*a), x, (16, 16), (16,))
    case(lambda *a: F.linear(*a), x, (16, 16))
case(lambda x, w, b: F.linear(x.transpose(0, 1), w, b), (2, 5, 16), (7, 16), (7,))
case(lambda w: F.embedding(torch.randint(0, 6, (4, 100)), w, 0), (6, 8))
Q = (2, 4, 40, 16)
K = (2, 2, 40, 16)
case(lambda q, k, v: F.scaled_dot_product_attention(q * 3, k + 3, v + 2), Q, Q, Q)
case(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True, scale=1.0), Q, K, K)
case(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, torch.rand(2, 1, 40, 40) > 0.3), Q, Q, Q)
case(lambda q, k, v, m: F.scaled_dot_product_attention(q, k, v, m), Q, Q, Q, (1, 4, 40, 40))
case(lambda q, k, v: F.scaled_dot_product_attention(q, k, v), Q[1:], Q[1:], Q[1:])
case(lambda x, w, b: F.layer_norm(x + 4, (24,), w, b), (8, 100, 24), (24,), (24,))
case(lambda x: F.layer_norm(x, (5, 24)), X)
IMAGE = (4, 8, 11, 10)
case(lambda x, w, b: F.group_norm(x + 2, 2, w, b), IMAGE, (8,), (8,))
for tr in (0, 1):
    case(
        lambda x, w, b, m, tr=tr: F.batch_norm(x + 2, m.detach().clone(), m.detach().abs() + 0.1, w, b, bool(tr)),
        IMAGE,
        (8,),
        (8,),
        (8,),
    )
case(lambda x, w, b: F.conv2d(x + 1, w, b, 2, 1), IMAGE, (6, 8, 3, 3), (6,))
case(lambda x, w: F.conv2d(x, w, padding="same", dilation=2, groups=2), IMAGE, (6, 4, 3, 2))
case(lambda x, w, b: F.conv2d(x, w, b, padding=3, groups=8), IMAGE, (8, 1, 7, 7), (8,))
case(lambda x, w, b: F.conv1d(x, w, b, 2, 1), X, (6, 5, 3), (6,))
case(lambda x, w, b: F.conv3d(x, w, b), (1, 2, 4, 5, 6), (3, 2, 2, 2, 2), (3,))
case(lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2), IMAGE, (8, 3, 3, 3), (6,))
case(lambda x, w, b: F.conv2d(x.relu(), w, b, 1, 1), (32, 16, 14, 14), (8, 16, 3, 3), (8,))
for f in [
    lambda x: F.max_pool2d(x.relu(), 3, 2, 1),
    lambda x: F.max_pool2d(x, 2, ceil_mode=True),
    lambda x: F.avg_pool2d(x, 3, 2, 1, True),
    lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    lambda x: F.adaptive_avg_pool2d(x, (1, 1)),
    lambda x: F.adaptive_avg_pool2d(x, 3),
    lambda x: F.interpolate(x, scale_factor=2.0),
    lambda x: F.interpolate(x, (7, 15)),
    lambda x: F.interpolate(x, (20, 7), mode="bilinear"),
    lambda x: F.interpolate(x, (20, 27), mode="bilinear", align_corners=True),
]:
    case(f, IMAGE)
case(lambda x, w: F.prelu(x, w), IMAGE, (8,))
case(lambda x, w, b: F.instance_norm(x, weight=w, bias=b), IMAGE, (8,), (8,))
case(lambda a, b: a.lerp(b, 0.1), X, X)
case(lambda a, b: a.addcdiv(a, b, value=0.3), X, X)
case(lambda a, b: a.index_add(1, torch.tensor([0, 2, 0, 4, 0]), b), X, X)
case(lambda x: x.unbind(1)[2] + torch.linalg.vector_norm(x), X)


def dump(folder, name):
    config = {"task": "tensor", "dump_path": str(folder / name), "level": "L1", "risk_level": "ALL", "tensor": {}}
    (folder / f"{name}.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    debugger, dtype = PrecisionDebugger(config_path=str(folder / f"{name}.json")), RUNS[name]
    debugger.start()
    for function, shapes, positive in CASES:
        given = [torch.empty(shape, dtype=dtype) for shape in shapes]
        given = [(x.uniform_(0.01, 1) if positive else torch.randn_like(x)).requires_grad_() for x in given]
        with torch.autocast("cpu", torch.bfloat16, enabled=name == "autocast"):
            result = function(*given)
        if result.requires_grad:
            result.backward(torch.randn_like(result) + 0.5)
    debugger.stop()


if __name__ == "__main__":
    for run in RUNS:
        if not os.fork():  # a process can have only one debugger
            dump(Path(sys.argv[1]), run)
            os._exit(0)
        if os.wait()[1]:
            sys.exit(f"{run} failed")
