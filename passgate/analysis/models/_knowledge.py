"""The operator lists and roofline constants of config/onnx_operators.yaml."""

from __future__ import annotations

import functools
from types import SimpleNamespace

from passgate.analysis.shipped import shipped_data


@functools.cache
def knowledge() -> SimpleNamespace:
    data = shipped_data("onnx_operators")
    parsers = {op: entry["opsets"] for entry in data["parsers"] for op in entry["operators"]}
    remedies = {op: entry["remedy"] for entry in data["remedies"] for op in entry["operators"]}
    return SimpleNamespace(**data | data["roofline"] | {"parsers": parsers, "remedies": remedies})
