"""Runs operators, and records them as an NPU's tools would: a dump in msprobe's layout, or a table of timings."""

import csv
import json
import os
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

STAGE = os.environ.get("PASSGATE_STAGE", "")


class Recorder:
    def __init__(self):
        self.step = 0
        self._calls, self._data, self._stacks, self._rows = Counter(), {}, {}, []
        self._folder = Path(os.environ["PASSGATE_DUMP"], "step0/rank0") if STAGE in ("overflow", "golden") else None
        if self._folder:
            (self._folder / "dump_tensor_data").mkdir(parents=True)

    def __call__(self, name, function, *inputs):
        began = time.perf_counter_ns()
        with np.errstate(all="ignore"):
            output = function(*inputs)
            took = time.perf_counter_ns() - began
            self._rows.append([self.step, name, name, "HOST_CPU", f"{began / 1000:.3f}", f"{took / 1000:.3f}"])
            if self._folder:
                self._dump(name, inputs, output)
        return output

    def _dump(self, name, inputs, output):
        key = f"Torch.{name}.{self._calls[name]}.forward"
        self._calls[name] += 1
        saved = [self._save(f"{key}.input.{number}", tensor) for number, tensor in enumerate(inputs)]
        self._data[key] = {"input_args": saved, "input_kwargs": {}, "output": [self._save(f"{key}.output.0", output)]}
        caller = traceback.extract_stack()[-3]
        frame = f"File {Path(caller.filename).name}, line {caller.lineno}, in {caller.name}, \n {caller.line}"
        self._stacks[key] = [frame]

    def _save(self, name, tensor):
        np.save(self._folder / "dump_tensor_data" / f"{name}.npy", tensor)
        wide = tensor.astype(np.float64)
        figures = {"Max": wide.max(), "Min": wide.min(), "Mean": wide.mean(), "Norm": np.linalg.norm(wide)}
        about = {"type": "numpy.ndarray", "dtype": str(tensor.dtype), "shape": tensor.shape}
        return about | figures | {"data_name": f"{name}.npy"}

    def close(self):
        if self._folder:
            (self._folder / "dump.json").write_text(json.dumps({"task": "tensor", "level": "L1", "data": self._data}))
            (self._folder / "stack.json").write_text(json.dumps(self._stacks))
        if STAGE == "profile":
            with Path(os.environ["PASSGATE_PROFILE"], "kernel_details.csv").open("w", newline="") as file:
                header = ["Step Id", "Name", "Type", "Accelerator Core", "Start Time(us)", "Duration(us)"]
                csv.writer(file).writerows([header, *self._rows])
