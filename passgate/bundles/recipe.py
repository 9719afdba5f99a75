"""How a bundle's run built and ran its compiler, put in terms of the reviewer's machine."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from passgate.bundles.archive import damaged
from passgate.bundles.bundle import Bundle
from passgate.bundles.layout import KEEPER, latest_of
from passgate.bundles.sources import Sources
from passgate.engine.definition import Flow
from passgate.engine.flow.params import coerce, paths_of, variable
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.digests import of_value
from passgate.engine.store.history import Receipt
from passgate.language import some, t
from passgate.masking import mask, store
from passgate.masking.finding import HIDDEN

_UNUSED = re.compile(r"(tests|corpus|heap|report|bundle)\.|profile\.(?!frame)|scale\.(?!sizes)|(timers|rounds)$")
_THE_REVIEWERS = ("jobs", "language")
_PATH = re.compile(r"(?<![\w./:}$)*-])/[\w.+-]+/[\w./+-]+")


@dataclass
class Recipe:
    settings: dict[str, Any] = field(default_factory=dict)
    """All that are not the defaults."""
    environment: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """The workload's files that came in the bundle, by their names there."""
    remarks: list[str] = field(default_factory=list)
    """How this differs from what the author ran."""


def recipe_of(bundle: Bundle, flow: Flow, sources: Sources, clone: Path, overrides: Mapping[str, Any]) -> Recipe:
    """Refuses if the bundle lacks something for which `overrides` have no replacement."""
    keeper, recipe = latest_of(bundle.run.history, KEEPER), Recipe()
    kept = keeper.facts if keeper else {}
    places = {name: _place(sources.root, copy) for name, copy in kept.get("outside", {}).items()}
    moved = {os.path.normpath(Path(kept["root"], name)): str(place) for name, place in places.items()}
    moved |= {kept["root"]: str(sources.root)} if keeper else {}
    names = _copies(bundle, keeper)
    recipe.files = [f"run/{bundle.folders[keeper.seq]}/{name}" for name in names if keeper]
    present = sources.names | {name.removeprefix("inside/") for name in names if name.startswith("inside/")}
    lacking: list[Reason] = []
    for key, value in _settings(bundle, flow).items():
        if key in overrides and not isinstance(value, dict):
            continue
        if named := paths_of(flow.params[key], value):
            now = [str(places.get(name) or _moved(name, moved)) for name in named]
            pairs = ((name, path) for name, path in zip(named, now, strict=True) if name not in places)
            absent = [name for name, path in pairs if not _is_whole(bundle, kept, name, sources.root, path, present)]
            lacking += [_no_workload(key, name, kept) for name in absent]
            value = now[0] if flow.params[key].type == "path" else now
        elif isinstance(value, dict):
            if secret := [
                name for name, text in value.items() if HIDDEN in text and name not in overrides.get(key, ())
            ]:
                recipe.remarks.append(t("{} held secrets, so your own values are used: {}.", key, some(secret)))
            value = {name: _moved(text, moved) for name, text in value.items() if HIDDEN not in text}
        elif HIDDEN in str(value):
            message = t("The setting {} held a secret, which no bundle carries: {}", key, value)
            lacking.append(Reason("settings", message, command=t("add --set {}=VALUE", key)))
        elif key == "python":
            value = _python(
                _moved(value, {kept["root"]: str(clone)} if kept else {}), clone, flow.params[key].default, recipe
            )
        else:
            value = mask.each_text(value, lambda text: _moved(text, moved))
        recipe.settings[key] = value
    if lacking:
        raise Refusal(lacking)
    for key, value in overrides.items():
        recipe.settings[key] = recipe.settings.get(key, {}) | value if isinstance(value, dict) else value
    _environment(bundle, recipe)
    recipe.remarks += _remarks(recipe, kept, sources.root.parent)
    return recipe


def _settings(bundle: Bundle, flow: Flow) -> dict[str, Any]:
    """A reference to a secret must not fetch one of the reviewer's own."""
    values = store.unreferenced(bundle.run.settings.values)
    values = {key: value for key, value in values.items() if value not in (None, flow.params[key].default)}
    used = str([value for key, value in values.items() if not _UNUSED.match(key)])
    return {
        key: coerce(flow.params[key], value)
        for key, value in values.items()
        if key not in _THE_REVIEWERS and (not _UNUSED.match(key) or f"params.{key}" in used or variable(key) in used)
    }


def _moved(text: str, moved: Mapping[str, str]) -> str:
    paths = "|".join(map(re.escape, sorted(moved, key=len, reverse=True)))
    start = r"(?:(?<![\w./-])|(?<=-[A-Za-z]))"  # as in -I/path
    return re.sub(rf"{start}(?:{paths})(?![\w.-])", lambda match: moved[match[0]], text) if moved else text


def _is_whole(bundle: Bundle, kept: Mapping[str, Any], name: str, root: Path, path: str, present: set[str]) -> bool:
    inner = os.path.relpath(root / path, root)
    if kept:
        is_whole = name not in kept["left_out"]
    else:  # a folder may have had files that are not source
        beside = (each.inputs.get(f"{inner}/") for each in bundle.run.history.latest.values())
        is_whole = all(digest in (None, of_value({})) for digest in beside)
    return is_whole and (inner == "." or any(f"{each}/".startswith(f"{inner}/") for each in present))


def _no_workload(key: str, name: str, kept: Mapping[str, Any]) -> Reason:
    why = t("Its run kept no files from outside the source: its flow is older, or has no step for that.")
    message = t("The bundle lacks {}, which {} names.", name, key)
    way_on = t("ask the author for it, and add --set {}=PATH", key)
    return Reason("recorded", message, None, kept["left_out"].get(name, "") if kept else why, way_on)


def _python(theirs: str, clone: Path, default: str, recipe: Recipe) -> str:
    if shutil.which(here := str(clone / theirs) if "/" in theirs else theirs):
        return here
    recipe.remarks.append(t("The author's Python, {}, is not here, so {} is used. See --set python.", theirs, default))
    return default


def _environment(bundle: Bundle, recipe: Recipe) -> None:
    """The variables under `needs_env`, such as CFLAGS. The reviewer's own win, and paths are the author's alone."""
    recorded = {name: text for each in bundle.run.history.latest.values() for name, text in each.environment.items()}
    for name, theirs in recorded.items():
        if not (name.isidentifier() and name.isascii() and "\0" not in theirs):
            raise ValueError(name)
        if theirs and name not in os.environ and "/" not in theirs and HIDDEN not in theirs:
            recipe.environment[name] = theirs
        elif theirs != (ours := mask.hidden({name: os.environ.get(name, "")})[name]):
            shown = (text or t("unset") for text in (theirs, ours))
            recipe.remarks.append(t("{} was {} for the author, and is {} here.", name, *shown))


def _remarks(recipe: Recipe, kept: Mapping[str, Any], scratch: Path) -> Iterator[str]:
    if masked := kept.get("masked"):
        yield t("Secrets were masked in the workload, so it may not run as it did: {}.", some(masked))
    for key, value in recipe.settings.items():
        paths = (path for path in _PATH.findall(str(value)) if not path.startswith(str(scratch)))
        if absent := [path for path in paths if not os.path.lexists(path)]:
            yield t("{0} names {1}, which is not on this machine. See --set {0}.", key, some(absent))


def _copies(bundle: Bundle, keeper: Receipt | None) -> list[str]:
    return [name for name in bundle.evidence(keeper) if name.startswith(("inside/", "outside/"))] if keeper else []


def _place(root: Path, copy: str) -> Path:
    """Where a file of the keeping step goes."""
    top, *parts = PurePosixPath(copy).parts
    ours = {".git", ".passgate"} & {part.lower() for part in parts} or (top, *parts) == ("inside", "passgate.yaml")
    if top not in ("inside", "outside") or ".." in parts or ours:
        damaged(t("It holds what is not a plain file with a plain name:"), [copy])
    return (root if top == "inside" else root.with_name("workload")).joinpath(*parts)


def unpack_workload(bundle: Bundle, root: Path) -> None:
    """Beside the source that is checked out, and never over it or through one of its links."""
    if keeper := latest_of(bundle.run.history, KEEPER):
        files = bundle.evidence(keeper)
        for name in _copies(bundle, keeper):
            path = _place(root, name)
            if not path.resolve().is_relative_to(root.parent):
                damaged(t("It holds what is not a plain file with a plain name:"), [name])
            if not os.path.lexists(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[name]())
                path.chmod(0o755 if name in keeper.facts["programs"] else 0o644)
