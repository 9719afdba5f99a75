"""Saves checkpoints in the files that pypto.pass_verify_save writes, so that this example needs only numpy."""

import itertools
import os
import time
from pathlib import Path

import numpy as np

_CODES = {"float16": 6, "float32": 7}
_FOLDER = Path(os.environ.get("TILE_FWK_OUTPUT_DIR", "build/output"), time.strftime("output_%Y%m%d_%H%M%S"), "tensor")
_STAMPS = itertools.count(time.time_ns() // 1000)


def pass_verify_save(tensor, fname):
    _FOLDER.mkdir(parents=True, exist_ok=True)
    stem = f"{fname}_{next(_STAMPS)}"
    np.ascontiguousarray(tensor).tofile(_FOLDER / f"{stem}.data")
    shape = "x".join(map(str, tensor.shape))
    lines = ["key,value", f"dtype,{_CODES[tensor.dtype.name]}", f"shape,{shape}", f"element_count,{tensor.size}"]
    (_FOLDER / f"{stem}.csv").write_text("\n".join(lines) + "\n")
