"""A run's settings: the flow's defaults, then the target, then `passgate.yaml`, then `--set`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from passgate import language
from passgate.engine.definition import Flow, Param
from passgate.engine.flow.names import Names
from passgate.engine.flow.params import FILE_NAME, coerce, paths_of
from passgate.errors import InputError, near_miss
from passgate.language import listed, sentences, t
from passgate.masking import mask, store


@dataclass
class Settings:
    """The value of each parameter."""

    params: Mapping[str, Param]
    values: dict[str, Any]
    target_file: Path | None = None
    read: dict[str, Any] = field(default_factory=dict)
    """What has been looked up through this object. A receipt keeps it, so that a change stales only its readers."""

    def __getitem__(self, key: str) -> Any:
        if key not in self.params:
            return _undeclared(key)
        if not self.params[key].incidental:
            self.read[key] = self.values[key]
        return self.values[key]

    def reader(self, overlay: Mapping[str, Any] | None = None) -> Settings:
        """A copy that has read nothing yet."""
        return Settings(self.params, self.values | dict(overlay or {}), self.target_file)

    def names(self, prefix: str = "") -> Names:
        def lookup(name: str) -> Any:
            key = prefix + name
            if any(other.startswith(f"{key}.") for other in self.params):
                return self.names(f"{key}.")
            return self[key]

        return Names(lookup)

    def missing(self) -> list[str]:
        return [key for key, param in self.params.items() if param.required and self.values[key] in (None, "", [])]


def _undeclared(key: str) -> Any:
    """A run keeps its flow through upgrades, so a task may read a setting that is newer than the run."""
    from passgate.engine.flow.loader import built_in_params

    param = built_in_params().get(key)
    if param is None or param.required:
        how = t("Add '{}' to its 'uses'.", key.partition(".")[0]) if param else t("Add it under 'params'.")
        raise InputError(sentences([t("the flow declares no parameter '{}'.", key), how]))
    return param.default


def resolve(root: Path, flow: Flow, overrides: Mapping[str, Any]) -> Settings:
    layers: list[dict[str, Any]] = []
    target_file = None
    if "target" in overrides or os.path.lexists(root / FILE_NAME):
        from passgate.engine.flow.settings_files import read_files

        layers, target_file = read_files(root, flow, overrides.get("target"))
    own = {key: value for key, value in overrides.items() if key != "target"}
    values = reduce(_layered, [*layers, own], {key: param.default for key, param in flow.params.items()})
    mask.learn(values)
    return Settings(flow.params, values, target_file)


def _layered(below: dict[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """A map is added to the one below, so that setting one variable does not drop the target's others."""
    maps = {key: below[key] | value for key, value in above.items() if isinstance(value, dict) and below.get(key)}
    return {**below, **above, **maps}


def parse_overrides(assignments: Iterable[str], flow: Flow, root: Path) -> dict[str, Any]:
    """Typed values from `KEY=VALUE`. Paths are typed from the current folder, and kept from the root."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, typed = store.restored(assignment).partition("=")
        key = key.strip()
        mask.learn({key: typed} if equals else key)
        if not equals:
            raise InputError(t("--set {}: write it as KEY=VALUE.", assignment))
        if key == "target":
            overrides[key] = from_root(typed, root) if Path(typed).is_file() else typed
            continue
        if key not in flow.params:
            hint = near_miss(key, flow.params, t("Its settings are: {}.", listed(flow.params)))
            raise InputError(t("--set {}: the flow '{}' has no such setting.", key, flow.name) + hint)
        param = flow.params[key]
        try:
            value = coerce(param, typed) if typed or param.type == "text" else param.default
        except ValueError as error:
            raise InputError(t("--set {}: it {}", key, error)) from error
        if typed and (paths := [from_root(path, root) for path in paths_of(param, value)]):
            value = paths[0] if param.type == "path" else paths
        overrides[key] = value
        if key == "language" and value in language.LANGUAGES:  # at once, for what is said before the run exists
            language.choose(value)
    return overrides


def from_root(path: str | Path, root: Path) -> str:
    """A path relative to the root where it lies below it, so that the checkout can be moved."""
    absolute = Path(os.path.normpath(Path(path).expanduser().absolute()))
    for candidate in (absolute, absolute.parent.resolve() / absolute.name):
        if candidate.is_relative_to(root):
            return str(candidate.relative_to(root))
    return str(absolute)
