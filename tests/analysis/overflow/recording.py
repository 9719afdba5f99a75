"""Writes dumps in msprobe's layout from numpy arrays."""

import json

import numpy as np


def half(*values):
    with np.errstate(over="ignore"):
        return np.array(values, np.float16)


def call(key, inputs, *outputs, parent=None, **named):
    return key, inputs, outputs, parent, named


def record(root, *calls, step=0, rank=0, tensors=True):
    folder = root / f"step{step}" / f"rank{rank}"
    (folder / "dump_tensor_data").mkdir(parents=True)

    def item(name, value):
        if not isinstance(value, np.ndarray):
            return {"type": type(value).__name__, "value": value}
        described = {"type": "numpy.ndarray", "dtype": value.dtype.name, "shape": value.shape}
        if "float8" not in value.dtype.name:
            described |= {"Max": float(value.max()), "Min": float(value.min())}
        if tensors:
            described["data_name"] = f"{name}.npy"
            np.save(folder / "dump_tensor_data" / f"{name}.npy", value)
        return described

    data = {}
    for key, inputs, outputs, _, named in calls:
        data[key] = {
            "input" if "backward" in key else "input_args": [item(f"{key}.input.{n}", v) for n, v in enumerate(inputs)],
            "input_kwargs": {name: item(f"{key}.input.{name}", value) for name, value in named.items()},
            "output": [item(f"{key}.output.{n}", value) for n, value in enumerate(outputs)],
        }
    frames = [
        "File lib/torch/nn/module.py, line 1, in call, \n go()",
        "File model.py, line 7, in forward, \n y = a | b",
    ]
    (folder / "dump.json").write_text(json.dumps({"task": "tensor", "level": "mix", "data": data}))
    (folder / "construct.json").write_text(json.dumps({key: parent for key, _, _, parent, _ in calls}))
    (folder / "stack.json").write_text(json.dumps({"0": [list(data), frames]}))
    return folder
