"""Replay by the user's own program. docs/reference/tools/overflow.md says what it is given."""

from __future__ import annotations

import json
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from passgate.analysis.dumps.model import Value
from passgate.analysis.replay.call import Call, NotReplayed, load
from passgate.analysis.tensors.dtypes import is_float
from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.tensors.tensor import Array
from passgate.analysis.verdicts import plain
from passgate.language import t

_COMMAND_SECONDS = 600


def by_command(call: Call, command: Sequence[str], wide: bool) -> Array:
    with tempfile.TemporaryDirectory(prefix="passgate-replay-") as name:
        folder = Path(name)
        request = {
            "operator": call.operator.key,
            "api": call.operator.api,
            "direction": call.operator.direction,
            "dtype": "float64" if wide else call.wanted.dtype,
            "inputs": [_saved(value, folder / f"{n}.npy", wide) for n, value in enumerate(call.arguments)],
            "wanted": call.wanted.name,
            "output": folder / "output.npy",
        }
        (folder / "request.json").write_text(json.dumps(plain(request), indent=2), encoding="utf-8")
        _run([*command, str(folder / "request.json")], folder / "log")
        if not (folder / "output.npy").is_file():
            raise NotReplayed(t("`{}` wrote no result. Save it at the request's `output`.", shlex.join(command)))
        return read_tensors(folder / "output.npy")["output"].load()


def _saved(value: Value, file: Path, wide: bool) -> dict[str, Any]:
    if not value.is_tensor:
        return {"name": value.name, "value": value.scalar}
    dtype = "float64" if wide and is_float(value.dtype or "") else value.dtype or ""
    np.save(file, load(value, dtype if dtype in ("float16", "float64") else "float32"))  # .npy has no bf16 or fp8
    return {"name": value.name, "dtype": dtype, "file": file}


def _run(argv: list[str], log: Path) -> None:
    shown = shlex.join(argv[:-1])
    try:
        with log.open("wb") as out:
            ended = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=out, timeout=_COMMAND_SECONDS)
    except OSError as error:
        raise NotReplayed(t("`{}` cannot be run: {}. Fix the command.", shown, error.strerror)) from error
    except subprocess.TimeoutExpired as error:
        raise NotReplayed(t("`{}` ran past the limit of {} s. Use less input.", shown, _COMMAND_SECONDS)) from error
    if ended.returncode:
        last = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2][-200:]
        last = last or t("no output")
        raise NotReplayed(t("`{}` exited with code {} ({}). Fix the command.", shown, ended.returncode, last))
