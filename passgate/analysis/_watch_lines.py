"""Runs as `sitecustomize` in the user's Python, of any version 3.7 or later, and notes the planned lines that run."""

from __future__ import annotations

import hashlib
import importlib
import json
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any


def _watch(plan: dict[str, Any]) -> None:
    waiting: dict[str, dict[int, list[int]]] = {}

    def lines_of(name: str) -> dict[int, list[int]]:
        lines: dict[int, list[int]] = {}
        versions = plan["files"].get(name.rpartition("/")[2])
        if versions and Path(name).is_file():
            for start, stop, number in versions.get(hashlib.sha256(Path(name).read_bytes()).hexdigest(), ()):
                for line in range(start, stop):
                    lines.setdefault(line, []).append(number)
        return lines

    def on_call(frame: FrameType, event: str, value: object) -> Any:
        name = frame.f_code.co_filename
        if name not in waiting:
            waiting[name] = lines_of(name)
        return on_line if waiting[name] else None

    def on_line(frame: FrameType, event: str, value: object) -> Any:
        numbers = waiting[frame.f_code.co_filename].pop(frame.f_lineno, None) if event == "line" else None
        if numbers:
            with Path(plan["hits"]).open("a") as hits:
                hits.write("".join(f"{number}\n" for number in numbers))
        return on_line

    threading.settrace(on_call)
    sys.settrace(on_call)


def _run_the_hidden_one(folder: Path) -> None:
    """This file hides the `sitecustomize` that the environment has, if any."""
    sys.path[:] = [entry for entry in sys.path if entry != str(folder)]
    own = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _watch(json.loads(Path(__file__).with_name("plan.json").read_bytes()))
    _run_the_hidden_one(Path(__file__).parent)
