"""The marks, fusion patterns and advice of config/npu.yaml."""

from __future__ import annotations

import functools
from typing import Any

import yaml

from passgate._util.resources import shipped


@functools.cache
def config() -> dict[str, Any]:
    return dict(yaml.safe_load(shipped("config", "npu.yaml").read_text(encoding="utf-8")))


def mark(name: str) -> float:
    return float(config()["marks"][name])
