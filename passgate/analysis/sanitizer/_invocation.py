"""Finds the checks that a command line or an environment turned off, which no log shows."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from passgate.analysis.sanitizer._evidence import ASAN, MSSANITIZER, VALGRIND, Evidence, wording
from passgate.errors import InputError
from passgate.language import t

_PYTHON = re.compile(r"python[\d.]*|pytest|torchrun|.+\.py")


def _split(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def words_of(command: Sequence[str] | str) -> list[str]:
    """A command's words, with those of a script that it hands to `sh -c`."""
    try:
        words = _split(command) if isinstance(command, str) else list(command)
        for at in range(1, len(words) - 1):
            if words[at - 1].endswith("sh") and re.fullmatch(r"-[a-z]*c", words[at]):
                return [*words[: at - 1], *_split(words[at + 1]), *words[at + 2 :]]
    except ValueError as error:
        raise InputError(t("The command cannot be split into words ({}). Give it as a shell got it.", error)) from None
    return words


def after(program: str, words: list[str]) -> list[str] | None:
    starts = [at for at, word in enumerate(words) if PurePath(word).name == program and "=" not in word]
    return words[starts[0] + 1 :] if starts else None


def options_of(words: list[str], valued: bool) -> tuple[dict[str, str], list[str]]:
    """The tool's own options, and the program after them. With `valued`, a value may be the next word."""
    options, at = {}, 0
    while at < len(words) and words[at].startswith("-"):
        name, equals, value = words[at].partition("=")
        at += 1
        if name == "--":
            break
        if valued and not equals and (name.startswith("--") or len(name) == 2) and at < len(words):
            value, at = words[at], at + 1
        options[name] = value
    return options, words[at:]


def _apply(rules: str, options: Mapping[str, str], evidence: Evidence) -> None:
    for rule in wording()["options"][rules]:
        value = options.get(rule["option"])
        if value is not None and re.fullmatch(rule["value"], value, re.I):
            evidence.gaps.setdefault(rule["gap"], f"{rule['option']}={value}")


def _mssanitizer(words: list[str], env: Mapping[str, str], env_known: bool, evidence: Evidence) -> None:
    program: list[str] = []
    if (rest := after("mssanitizer", words)) is None:
        evidence.doubts["mssanitizer-command"] = ""
    else:
        options, program = options_of(rest, valued=True)
        _apply("mssanitizer", options, evidence)
        if "memcheck" in evidence.checks and options.get("--leak-check") != "yes":
            evidence.gaps.setdefault("leaks", t("mssanitizer ran without --leak-check=yes"))
        if (only := options.get("--kernel-name")) and only not in (evidence.kernel or ""):
            evidence.gaps.setdefault("other-kernels", only)
    if env.get("PYTORCH_NO_NPU_MEMORY_CACHING") != "1":
        python = any(_PYTHON.fullmatch(PurePath(word).name) for word in program)
        known = env_known or "PYTORCH_NO_NPU_MEMORY_CACHING" in env
        (evidence.gaps if python and known else evidence.doubts)["memory-pool"] = ""
    if env_known and env.get("TRITON_ENABLE_SANITIZER") == "1" and env.get("TRITON_ALWAYS_COMPILE") != "1":
        evidence.gaps["triton-cache"] = ""


def _asan(env: Mapping[str, str], env_known: bool, evidence: Evidence) -> None:
    settings = f"{env.get('ASAN_OPTIONS', '')}:{env.get('LSAN_OPTIONS', '')}"
    _apply("asan", dict(re.findall(r"\b(\w+)=([^\s:,]*)", settings)), evidence)
    if not env_known and "ASAN_OPTIONS" not in env:
        evidence.doubts["asan-options"] = ""
    if not evidence.instrumented:
        (evidence.gaps if "asan" in env.get("LD_PRELOAD", "") else evidence.doubts)["instrumented-program"] = ""


def _valgrind(words: list[str], env: Mapping[str, str], evidence: Evidence) -> None:
    if (rest := after("valgrind", words)) is None:
        evidence.doubts["valgrind-command"] = ""
    _apply("valgrind", options_of([*env.get("VALGRIND_OPTS", "").split(), *(rest or [])], valued=False)[0], evidence)


def inspect(words: list[str], env: Mapping[str, str] | None, evidence: Evidence) -> None:
    assigned = (re.fullmatch(r"([A-Z_][A-Z0-9_]*)=(.*)", word, re.S) for word in words)
    variables = {**(env or {}), **{found[1]: found[2] for found in assigned if found}}
    if MSSANITIZER in evidence.tools:
        _mssanitizer(words, variables, env is not None, evidence)
    if ASAN in evidence.tools:
        _asan(variables, env is not None, evidence)
    if VALGRIND in evidence.tools:
        _valgrind(words, variables, evidence)
