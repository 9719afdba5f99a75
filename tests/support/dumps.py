"""Writes a dump in msprobe's layout while a model in numpy runs."""

import json
from collections import Counter
from contextlib import contextmanager

import numpy as np


class Run:
    """Results are computed in float64 by the caller, and rounded here to the run's type."""

    def __init__(self, root, dtype="f2"):
        self.root, self.folder, self.dtype = root, root / "step0" / "proc1", dtype
        self.data, self.parents, self.counts, self.inside = {}, {}, Counter(), [None]
        self.last = self.key = None
        (self.folder / "dump_tensor_data").mkdir(parents=True)

    def own(self, x):
        with np.errstate(over="ignore"):
            return np.asarray(x).astype(self.dtype)

    def item(self, name, x):
        if isinstance(x, list):
            return [self.item(f"{name}.{n}", each) for n, each in enumerate(x)]
        if not isinstance(x, np.ndarray):
            return x if x is None else {"type": type(x).__name__, "value": x}
        wide = x.astype("f8")
        np.save(self.folder / "dump_tensor_data" / f"{name}.npy", x)
        with np.errstate(all="ignore"):
            figures = {"Max": wide.max(), "Min": wide.min(), "Mean": wide.mean(), "Norm": np.linalg.norm(wide)}
        return {
            "type": "torch.Tensor",
            "dtype": f"torch.{x.dtype}",
            "shape": x.shape,
            "data_name": f"{name}.npy",
        } | figures

    def record(self, key, given, outputs, named=None, parameters=None):
        self.key, self.parents[key] = key, self.inside[-1]
        self.data[key] = {
            "input" if "backward" in key else "input_args": self.item(f"{key}.input", list(given)),
            "input_kwargs": {name: self.item(f"{key}.input.{name}", x) for name, x in (named or {}).items()},
            "output": self.item(f"{key}.output", list(outputs)),
            "parameters": {name: self.item(f"{key}.parameters.{name}", x) for name, x in (parameters or {}).items()},
        }

    def call(self, api, result, *given, as_type=None, **named):
        self.last = np.asarray(result).astype(as_type) if as_type else self.own(result)
        self.record(f"{api}.{self.counts[api]}.forward", given, [self.last], named)
        self.counts[api] += 1
        return self.last

    @contextmanager
    def module(self, name, *given, also=(), **parameters):
        """`name` is its path and class. It returns the last call's result, and `also`."""
        self.inside.append(f"Module.{name}.forward.0")
        yield
        self.record(self.inside.pop(), given, [self.last, *also], parameters=parameters)

    def linear(self, path, x, weight):
        with self.module(f"{path}.Linear", x, weight=weight):
            return self.call("Functional.linear", wide(x) @ wide(weight).T, x, weight, None)

    def backward(self, key, incoming, *results):
        results = [None if result is None else self.own(result) for result in results]
        self.record(key.replace("forward", "backward"), [incoming], results)
        return results[0]

    def weight_gradient(self, name, gradient):
        key = f"Module.{name}.parameters_grad.0"
        self.data[key] = {"weight": self.item(f"{key}.weight", [self.own(gradient)])}

    def save(self):
        (self.folder / "dump.json").write_text(json.dumps({"task": "tensor", "level": "mix", "data": self.data}))
        (self.folder / "construct.json").write_text(json.dumps(self.parents))
        return self.root


def wide(x):
    return np.asarray(x, "f8")
