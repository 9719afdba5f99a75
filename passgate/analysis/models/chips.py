"""The chips of config/chips.yaml and of a user's file."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from passgate._util import yamlfile
from passgate._util.resources import shipped
from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.sizes import parse_size
from passgate.errors import InputError, near_miss
from passgate.language import listed, phrase, sentences, t

DEFAULT_SOC = "910B4"


@dataclass(frozen=True)
class Chip:
    name: str
    cube_cores: int
    vector_cores: int
    mhz: int
    l0a: int
    l0b: int
    l0c: int
    l1: int
    ub: int
    l2: int | None
    memory: int | None
    bandwidth: int | None
    """Bytes a second."""
    cube_types: list[str]
    simt: bool
    sources: dict[str, str]
    """Where each figure comes from."""


_FIGURES = [field.name for field in fields(Chip) if field.name not in ("name", "sources")]
_OPTIONAL = ("l2", "memory", "bandwidth")


def load_chips(chips_file: Path | None = None) -> dict[str, Chip]:
    """By lower-case name. A user's chip replaces a shipped one of its name."""
    chips: dict[str, Chip] = {}
    for path in filter(None, (shipped("config", "chips.yaml"), chips_file)):
        for name, entry in yamlfile.load(path).items():
            chips[_key(name)] = _chip(str(name), entry, chips, path)
    return chips


def find_chip(soc: str | None = None, chips_file: Path | None = None) -> Chip:
    chips, name = load_chips(chips_file), soc or DEFAULT_SOC
    if _key(name) not in chips:
        raise InputError(_not_a_chip(name, chips))
    return chips[_key(name)]


def same_chip(one: str, other: str) -> bool:
    return _key(one) == _key(other)


def _key(name: str) -> str:
    return name.strip().lower().removeprefix("ascend").lstrip(" _-")


def _not_a_chip(name: str, chips: dict[str, Chip]) -> str:
    if _key(name) == "910b":
        why = t("to CANN, plain '{}' is a first-generation chip of 30 cores, and no Atlas A2.", name)
        way = t("For an A2, name 910B1, 910B2, 910B3 or 910B4, as `npu-smi info` shows it.")
        return sentences([why, way, t("The nearest to the older chip is 910A.")])
    names = [chip.name for chip in chips.values()]
    way = t("The chips are: {}. Add another with --chips FILE, or in a flow with `chips`.", listed(names))
    return sentences([t("'{}' is not a known chip.", name) + near_miss(_key(name), names), way])


def _chip(name: str, node: yamlfile.Node, chips: dict[str, Chip], path: Path) -> Chip:
    entry = yamlfile.mapping(node, t("the chip {}", name), [*_FIGURES, "like", "source", "sources"])
    values: dict[str, Any] = {**dict.fromkeys(_OPTIONAL), "simt": False, "sources": {}}
    if "like" in entry:
        if _key(like := yamlfile.text(entry["like"], "like")) not in chips:
            yamlfile.fail(entry["like"], _not_a_chip(like, chips))
        values = asdict(chips[_key(like)])
    source = yamlfile.text(entry["source"], "source") if "source" in entry else path.name
    for figure in _FIGURES:
        if figure in entry:
            values[figure], values["sources"][figure] = _figure(figure, entry[figure]), source
    if "sources" in entry:
        for figure, text in yamlfile.mapping(entry["sources"], "sources", _FIGURES).items():
            values["sources"][str(figure)] = yamlfile.text(text, "source")
    if missing := [figure for figure in _FIGURES if figure not in values]:
        yamlfile.fail(entry, t("{} lacks {}. Add them, or start from `like: {}`.", name, listed(missing), DEFAULT_SOC))
    return Chip(**{**values, "name": name})


def _figure(figure: str, node: yamlfile.Node) -> object:
    if figure in _OPTIONAL and yamlfile.is_null(node):
        return None
    if figure == "cube_types":
        types, known = [yamlfile.text(item, figure).lower() for item in yamlfile.items(node)], knowledge().cube_macs
        if "float16" not in types or not set(types) <= set(known):
            yamlfile.fail(node, t("cube_types must hold float16, and none but these: {}.", listed(known)))
        return types
    text = " ".join(yamlfile.text(node, figure).lower().split())
    if figure == "simt":
        if text not in ("true", "false", "yes", "no"):
            yamlfile.fail(node, t("simt must be true or false, not '{}'.", text))
        return text in ("true", "yes")
    if figure in ("cube_cores", "vector_cores", "mhz"):
        if not re.fullmatch("[1-9][0-9]{0,8}", text):
            yamlfile.fail(node, t("{} must be a whole number above 0, not '{}'.", figure, text))
        return int(text)
    why = phrase("{} must be a size above 0, such as 512 KiB or 24 GB, not '{}'.")
    return parse_size(text.removesuffix("/s")) or yamlfile.fail(node, t(why, figure, text))
