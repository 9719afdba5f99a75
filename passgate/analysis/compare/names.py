"""The names by which two sides' modules and calls pair, across wrappers and the user's own renamings."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from passgate.analysis.compare._rules import api, rules
from passgate.analysis.dumps.model import Operator
from passgate.errors import InputError
from passgate.language import sentences, t

_LONGEST_PREFIX = 3
Namer = Callable[[Operator], str]


def path_of(module: Operator) -> str:
    """A module goes by its path, so that one of another class in the same place is its pair."""
    return module.key.rsplit(".", 3)[0].partition(".")[2]


class Renames:
    """From the golden's names to the actual's. A rule replaces whole parts of a path, and `*` stands for one part."""

    def __init__(self, given: Mapping[str, str] | None = None) -> None:
        self._rules = []
        for golden, actual in (given or {}).items():
            old, new = golden.strip().strip("."), str(actual).strip().strip(".")
            if not old or new.count("*") > old.count("*"):
                why = t("'{}={}' does not map one name to another.", golden, actual)
                raise InputError(
                    sentences([why, t("Give the golden's name first, as in 'h.*.attn=layers.*.self_attn'.")])
                )
            pattern = "([^.]+)".join(map(re.escape, old.split("*")))
            self._rules.append((golden, re.compile(rf"(?<![^.]){pattern}(?![^.])"), new.split("*")))
        self.unused = [golden for golden, _, _ in self._rules]

    def apply(self, name: str) -> str:
        for golden, pattern, pieces in self._rules:
            if found := pattern.search(name):
                self.unused = [each for each in self.unused if each != golden]
                middle = "".join(part + piece for part, piece in zip(("", *found.groups()), pieces, strict=False))
                name = ".".join(filter(None, f"{name[: found.start()]}{middle}{name[found.end() :]}".split(".")))
        return name


def _without(prefix: str, path: str) -> str:
    return f"{path}.".removeprefix(f"{prefix}.").removesuffix(".") if prefix else path


def _prefix(paths: set[str], others: set[str]) -> tuple[int, str]:
    """The leading parts that keep most of the paths from their partners, and how many pair without them."""
    prefixes = {".".join(path.split(".")[:count]) for path in paths - others for count in range(_LONGEST_PREFIX + 1)}
    common = (
        p for p in sorted(prefixes) if p and 2 * sum(f"{path}.".startswith(f"{p}.") for path in paths) > len(paths)
    )
    counts = [(len({_without(prefix, path) for path in paths} & others), prefix) for prefix in ("", *common)]
    return max(counts, key=lambda item: item[0])


def namers(golden: Sequence[Operator], actual: Sequence[Operator], renames: Renames) -> tuple[Namer, Namer]:
    g = {path_of(op): renames.apply(path_of(op)) for op in golden if op.is_module}
    a = {path_of(op): path_of(op) for op in actual if op.is_module}
    shared = set(g.values()) & set(a.values())
    for side in (g, a):
        for path, name in side.items():
            if name not in shared:
                side[path] = ".".join(part for part in name.split(".") if part not in rules().wrappers)
    found = [(*_prefix(set(side.values()), set(other.values())), side) for side, other in ((a, g), (g, a))]
    _, prefix, side = max(found, key=lambda item: item[0])
    side.update({path: _without(prefix, name) for path, name in side.items()})
    return (
        lambda op: g[path_of(op)] if op.is_module else renames.apply(api(op)).strip("_").lower(),
        lambda op: a[path_of(op)] if op.is_module else api(op),
    )
