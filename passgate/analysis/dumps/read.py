"""msprobe's dumps, from any level of their folders."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from passgate.analysis.dumps._entries import operator
from passgate.analysis.dumps.model import Dump
from passgate.analysis.tensors.read import SUFFIXES
from passgate.errors import InputError
from passgate.language import t

_STEP = re.compile(r"step(\d+)", re.IGNORECASE)
_RANK = re.compile(r"rank(\d+)", re.IGNORECASE)
_PROCESS = re.compile(r"(rank|proc)\d*", re.IGNORECASE)
_TENSORS = "dump_tensor_data"


def read_dumps(path: Path | str) -> list[Dump]:
    """In order of step, then rank. A step or rank folder with nothing in it gives a Dump without operators."""
    return [read_dump(file) for file in find_dumps(path)]


def is_dump(path: Path) -> bool:
    """Step and rank folders with no dump.json are an empty dump, unless they hold plain tensor files."""
    if not path.is_dir():
        return path.is_file() and path.suffix.lower() == ".json"
    files = _search(path)
    plain = (file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES and file.parent.name != _TENSORS)
    return bool(files) and (any(file.is_file() for file in files) or not any(plain))


def find_dumps(path: Path | str) -> list[Path]:
    """Where each dump.json is, or should be, in order of step and then rank."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(t("{} does not exist. Give msprobe's dump_path, a folder in it, or a dump.json.", path))
    files = _search(path.parent if path.name == _TENSORS else path)
    if not files and not any(path.iterdir()):
        return [path / "dump.json"]
    if files:
        return sorted(files, key=lambda file: ([-1 if n is None else n for n in _place(file.parent)], file))
    # Steps of different runs must not be mixed, so a folder further up will do only if it holds one run.
    runs = [child for child in sorted(path.iterdir()) if child.is_dir() and _search(child)]
    if len(runs) == 1:
        return find_dumps(runs[0])
    if runs:
        raise InputError(t("{} holds {} dumps. Give one of them, such as {}.", path, len(runs), runs[0]))
    raise InputError(t("{} holds no dump.json. Give msprobe's dump_path, or a step or rank folder in it.", path))


def _search(folder: Path) -> list[Path]:
    if (folder / "dump.json").is_file():
        return [folder / "dump.json"]
    try:
        inner = [child for child in folder.iterdir() if _is_level(child.name) and child.is_dir()]
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. Check its permissions.", folder, error.strerror)) from error
    found = [file for child in inner for file in _search(child)]
    return found or ([folder / "dump.json"] if _is_level(folder.name) else [])


def _is_level(name: str) -> bool:
    return bool(_STEP.fullmatch(name) or _PROCESS.fullmatch(name))


def _place(folder: Path) -> tuple[int | None, int | None]:
    folder = folder.resolve()
    step = _STEP.fullmatch(folder.name) or _STEP.fullmatch(folder.parent.name)
    rank = _RANK.fullmatch(folder.name)
    return int(step[1]) if step else None, int(rank[1]) if rank else None


def _object(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.exists() else ""
        loaded = json.loads(text.strip() or "{}")
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. Check its permissions.", file, error.strerror)) from error
    except (ValueError, RecursionError) as error:
        raise InputError(t("{} is truncated or not JSON ({}). Dump again, and let stop() run.", file, error)) from error
    if not isinstance(loaded, dict):
        raise InputError(t("{} is not msprobe's: it should hold a JSON object. Give the folder of a dump.", file))
    return loaded


def read_construct(folder: Path) -> dict[str, Any]:
    """The parent of everything that ran, whether or not the dump's scope took it in."""
    return _object(folder / "construct.json")


def _frames(file: Path) -> dict[str, list[str]]:
    stacks: dict[str, list[str]] = {}
    for name, entry in _object(file).items():
        match entry:
            case [list(keys), list(frames)]:
                shared = list(map(str, frames))
                stacks.update((str(key), shared) for key in keys)
            case list(frames):  # older releases give each key its own stack
                stacks[name] = list(map(str, frames))
    return stacks


def read_dump(file: Path) -> Dump:
    """One of `find_dumps`' files."""
    folder, top = file.parent, _object(file)
    data = top.get("data") or {}
    if not isinstance(data, dict) or (top and not top.keys() & {"data", "task"}):
        raise InputError(t("{} is not msprobe's dump.json: it has no `data` object. Give a dump's folder.", file))
    parents, stacks = read_construct(folder), _frames(folder / "stack.json")
    operators = []
    for key, entry in data.items():
        parent = parents.get(key)
        if isinstance(parent, list) and parent:  # with Megatron, the micro-step follows the parent
            parent = parent[0]
        try:
            known = parent if isinstance(parent, str) else None
            operators.append(operator(key, entry, folder / _TENSORS, known, stacks.get(key, [])))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(t("{}: the entry {} is malformed: {}. Dump again.", file, key, error)) from error
    return Dump(*_place(folder), folder, str(top.get("level") or ""), str(top.get("task") or ""), operators)
