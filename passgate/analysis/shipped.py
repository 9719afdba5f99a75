"""What the analyses know, from the YAML files in config/."""

import functools
from typing import Any

import yaml

from passgate._util.resources import shipped


@functools.cache
def shipped_data(name: str) -> Any:
    return yaml.load(shipped("config", f"{name}.yaml").read_bytes(), Loader=yaml.CSafeLoader)
