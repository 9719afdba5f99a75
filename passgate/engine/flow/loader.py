"""From a flow's YAML to a checked definition. Every mistake is reported with its file and line."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from passgate._util import yamlfile
from passgate._util.resources import shipped
from passgate._util.yamlfile import Mapping, Node, fail
from passgate.engine.definition import Flow, Param, with_language
from passgate.engine.flow import params as types
from passgate.engine.flow.step_loader import load_steps, typed
from passgate.errors import InputError, near_miss
from passgate.language import listed, t

_PARAM_FIELDS = {
    "type": Param(choices=list(types.TYPES)),
    "help": Param(),
    "choices": Param("list"),
    **dict.fromkeys(("min", "max"), Param("float")),
    **dict.fromkeys(("required", "locked", "incidental"), Param("bool")),
}
_RESERVED = {"PASSGATE_OUT", "PASSGATE_ROOT", "PASSGATE_RUN", "PASSGATE_HOME", "PASSGATE_TARGET", "PASSGATE_FLOWS"}


def built_in_flows() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("flows").glob("*.yaml"))}


def find_flow(name: str) -> Path:
    """The file of a built-in flow, or the path as given."""
    flows = built_in_flows()
    if name in flows:
        return flows[name]
    if not Path(name).is_file():
        hint = near_miss(name, flows, t("The built-in flows are: {}.", listed(flows)))
        raise InputError(t("'{}' is neither a built-in flow nor a file.", name) + hint)
    return Path(name)


def load_flow(path: Path) -> Flow:
    root = yamlfile.mapping(yamlfile.load(path), t("a flow"), ("name", "description", "uses", "params", "steps"))
    if not yamlfile.items(root.get("steps")):
        fail(root, t("a flow needs 'steps', a list with at least one step."))
    name = yamlfile.text(root["name"], "'name'") if "name" in root else path.stem
    description = yamlfile.text(root["description"], "'description'").strip() if "description" in root else ""
    params = _params(root)
    return Flow(name, description, params, load_steps(yamlfile.items(root["steps"]), params))


@cache
def built_in_params() -> dict[str, Param]:
    """Every setting that some built-in flow takes."""
    return {key: param for path in built_in_flows().values() for key, param in _params(yamlfile.load(path)).items()}


def _used(node: Node) -> dict[str, Node]:
    """A whole parameter set; or one group or setting out of the sets, for a flow that needs no more of them."""
    name = yamlfile.text(node, t("an item of 'uses'"))
    sets = {path.stem: path for path in sorted(shipped("config", "params").glob("*.yaml"))}
    if name in sets:
        return dict(yamlfile.load(sets[name]))
    known = {key: each for path in sets.values() for key, each in yamlfile.load(path).items()}
    if name not in (names := {*sets, *known, *(key.partition(".")[0] for key in known)}):
        fail(node, t("there is no parameter set, group or setting '{}'.", name) + near_miss(name, names))
    return {key: each for key, each in known.items() if name in (key, key.partition(".")[0])}


def _params(root: Mapping) -> dict[str, Param]:
    declared = {key: each for node in yamlfile.items(root.get("uses")) for key, each in _used(node).items()}
    if not yamlfile.is_null(root.get("params")):
        declared |= yamlfile.mapping(root["params"], "'params'")

    params = dict(types.COMMON)
    variables = {types.variable(key): key for key in params}
    groups: dict[str, str] = {}
    for key, node in declared.items():
        if not re.fullmatch(r"[A-Za-z]\w*(\.[A-Za-z]\w*){0,31}", key, re.ASCII):
            fail(key, t("'{}' cannot name a parameter. Use letters, digits and _, with dots between groups.", key))
        if types.variable(key) in _RESERVED or types.variable(key).startswith("PASSGATE_STEP_"):
            fail(key, t("'{}' is a name that passgate uses itself. Choose another.", key))
        its_groups = [key[: dot.start()] for dot in re.finditer(r"\.", key)]
        rivals = [variables.setdefault(types.variable(key), key), groups.get(key), *params.keys() & its_groups]
        if other := next((rival for rival in rivals if rival not in (None, key)), None):
            fail(key, t("'{}' clashes with the parameter '{}'. Rename one.", key, other))
        groups |= dict.fromkeys(its_groups, key)
        params[str(key)] = _param(key, node, params.get(key, Param()))
    return with_language(params)


def _param(key: str, node: Node, param: Param) -> Param:
    if not isinstance(node, Mapping):  # the short form: only a default
        param = replace(param, type="list") if isinstance(node, list) else param
        return param if yamlfile.is_null(node) else replace(param, default=typed(node, key, param))

    yamlfile.mapping(node, t("the parameter '{}'", key), ["default", *_PARAM_FIELDS])
    param = replace(param, **{name: typed(node[name], name, it) for name, it in _PARAM_FIELDS.items() if name in node})
    if (param.min, param.max) != (None, None) and param.type not in ("int", "ints", "float", "duration"):
        fail(node, t("'min' and 'max' are for numbers, and '{}' is of type {}.", key, param.type))
    if yamlfile.is_null(node.get("default")):
        empty: dict[str, Any] = {"list": [], "paths": [], "ints": [], "map": {}, "bool": False}
        return replace(param, default=empty.get(param.type))
    return replace(param, default=typed(node["default"], key, param))
