"""Finds out whether the program that was checked is the model's."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from pathlib import PurePath
from string import Template

from passgate.analysis.sanitizer._evidence import Evidence
from passgate.analysis.sanitizer._invocation import after, options_of, words_of
from passgate.language import some, t

_INTERPRETER = re.compile(r"python[\d.]*|torchrun|(?:ba|da|z)?sh")
_BEFORE = re.compile(r"env|exec|timeout|time|nice|taskset|numactl|stdbuf|setarch|mpirun|valgrind|-.*|\d[\d.,-]*[smh]?")
_OPAQUE = re.compile(r"make|ninja|ctest|.+\.sh|.*\$.*")
_SYSTEM = ("/bin", "/usr/bin", "/sbin", "/usr/sbin")


def _program(words: list[str]) -> str | None:
    """What one simple command runs: for an interpreter, its script or module."""
    if (rest := after("mssanitizer", words)) is not None:
        words = options_of(rest, valued=True)[1]
    for at, word in enumerate(words):
        name = PurePath(word).name
        if _INTERPRETER.fullmatch(name):
            scripts = [each for each in words[at:] if each.endswith((".py", ".sh"))]
            return (scripts or [b for a, b in pairwise(words[at:]) if a == "-m" or not b.startswith("-")] or [word])[0]
        if "=" not in word and not _BEFORE.fullmatch(name):
            return word
    return None


def _programs(words: Sequence[str]) -> Iterator[str]:
    for is_operator, group in groupby(words, lambda word: word in ("&&", "||", ";", "|", "&", "(", ")")):
        if not is_operator and (program := _program(list(group))):
            yield program


def _is_the_systems(word: str) -> bool:
    return str(PurePath(shutil.which(word, path=":".join(_SYSTEM)) or "").parent) in _SYSTEM


def identify(words: list[str], env: Mapping[str, str], model: Sequence[str] | str, evidence: Evidence) -> None:
    """`model` runs the model, and may be empty. valgrind's log names what it watched; else only the command does."""
    if evidence.commands:
        checked = [program for command in evidence.commands for program in _programs(command.split())]
    else:
        filled = [Template(word).safe_substitute(env).split() if "$" in word else [word] for word in words]
        checked = list(_programs([word for some_words in filled for word in some_words]))
    own = words_of(model)
    wanted = [*_programs(own), *(word for word in own if word.endswith(".py"))]
    names = {PurePath(word).name for word in wanted}
    matches = [word for word in checked if PurePath(word).name in names]
    if any(not _is_the_systems(word) for word in matches):
        return
    if not checked or (not evidence.commands and any(map(_OPAQUE.fullmatch, checked))):
        evidence.doubts["which-program"] = ""
    elif all(map(_is_the_systems, checked)):
        evidence.gaps["other-program"] = t("{}, of the system's own programs", some(list(dict.fromkeys(checked))))
    elif wanted and not matches:
        evidence.gaps["other-program"] = t("{}, and not {}", some(list(dict.fromkeys(checked))), wanted[-1])
    elif not wanted:
        evidence.doubts["which-program"] = ""
