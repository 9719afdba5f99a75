"""The operator lists and roofline constants of config/onnx_operators.yaml."""

from __future__ import annotations

import functools
from types import SimpleNamespace

import yaml

from passgate._util.resources import shipped


@functools.cache
def knowledge() -> SimpleNamespace:
    data = yaml.load(shipped("config", "onnx_operators.yaml").read_bytes(), Loader=yaml.CSafeLoader)
    for group, key in (("parsers", "opsets"), ("remedies", "remedy")):
        data[group] = {op: entry[key] for entry in data[group] for op in entry["operators"]}
    return SimpleNamespace(**data.pop("roofline"), **data)
