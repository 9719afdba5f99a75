"""Reading `passgate.yaml` and the target that it names. Both hold settings, nested or with dotted keys."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from passgate._util import yamlfile
from passgate._util.resources import shipped
from passgate._util.yamlfile import Node, fail
from passgate.engine.definition import Flow
from passgate.engine.flow.params import FILE_NAME, coerce
from passgate.errors import near_miss
from passgate.language import listed, t

_TARGET_ONLY = ("description", "detect", "test_inputs", "needs_env")


def built_in_targets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("config", "targets").glob("*.yaml"))}


def read_files(root: Path, flow: Flow, target: str | None) -> tuple[list[dict[str, Any]], Path | None]:
    """The layers of values that the files give, lowest first, and the target's file."""
    own: dict[str, Node] = dict(yamlfile.load(root / FILE_NAME)) if (root / FILE_NAME).exists() else {}
    named, per_flow = own.pop("target", None), own.pop("flows", None)
    own.pop("needs_env", None)
    if target is None and named is not None and not yamlfile.is_null(named):
        yamlfile.text(named, "'target'")
        assert isinstance(named, str)
        target = named

    target_file = _find_target(root, target) if target else None
    of_target = yamlfile.load(target_file).items() if target_file else ()
    settings = {key: node for key, node in of_target if key not in _TARGET_ONLY}
    layers = [_values(nodes, flow, shared=True) for nodes in (settings, own)]
    if per_flow and (section := yamlfile.mapping(per_flow, "'flows'").get(flow.name)):
        layers.append(_values(yamlfile.mapping(section, f"'flows: {flow.name}'"), flow, shared=False))
    return layers, target_file


def needed_variables(root: Path, target: str | None = None) -> list[str]:
    """The names under `needs_env`, of the target and of the settings file."""
    files: list[Mapping[str, Node]] = [yamlfile.load(root / FILE_NAME)] if (root / FILE_NAME).exists() else []
    if not target and files and yamlfile.items(files[0].get("target")):
        target = yamlfile.text(files[0]["target"], "'target'")
    if target:
        files.insert(0, yamlfile.load(_find_target(root, target)))
    names = [name for file in files for name in yamlfile.items(file.get("needs_env"))]
    for name in names:
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            fail(name, t("'needs_env' takes the names of environment variables, such as [CC, CXX], without values."))
    return list(dict.fromkeys(map(str, names)))


def _find_target(root: Path, name: str) -> Path:
    targets = built_in_targets()
    path = targets.get(name.lower(), root / Path(name).expanduser())
    if not path.is_file():
        hint = near_miss(name, targets, t("The built-in targets are: {}.", listed(targets)))
        fail(name, t("the target '{}' is neither built in nor a file.", name) + hint)
    return path


def _flatten(nodes: Mapping[str, Node], known: Collection[str], prefix: str = "") -> Iterator[tuple[str, str, Node]]:
    """(dotted key, the key as typed, value) for each setting."""
    for as_typed, node in nodes.items():
        key = prefix + as_typed
        is_group = not yamlfile.is_null(node) and any(other.startswith(f"{key}.") for other in known)
        if key not in known and (is_group or isinstance(node, dict)):
            yield from _flatten(yamlfile.mapping(node, f"'{key}'"), known, f"{key}.")
        elif key in known or not yamlfile.is_null(node):
            yield key, as_typed, node


def _values(nodes: Mapping[str, Node], flow: Flow, *, shared: bool) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, as_typed, node in _flatten(nodes, flow.params):
        if key not in flow.params:
            _check_foreign(key, as_typed, flow, shared)
        elif key in values:
            fail(as_typed, t("'{}' is set twice. Remove one.", key))
        else:
            try:
                values[key] = flow.params[key].default if yamlfile.is_null(node) else coerce(flow.params[key], node)
            except ValueError as error:
                fail(node, t("'{}' {}", key, error))
    return values


def _check_foreign(key: str, as_typed: str, flow: Flow, shared: bool) -> None:
    """A file that all flows read may hold another built-in flow's settings, but not a mistyped one."""
    from passgate.engine.flow.loader import built_in_params

    others, parts = built_in_params() if shared else {}, key.split(".")
    if not any(".".join(parts[:length]) in others for length in range(1, len(parts) + 1)):
        way_on = t("Remove it or, if another flow of yours takes it, put it under 'flows:' and that flow's name.")
        hint = near_miss(key, [*flow.params, *others, "target"], way_on)
        fail(as_typed, t("'{}' is not a setting of the flow '{}'.", key, flow.name) + hint)
