"""The source before and after a fix, read from two git trees."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import git

from passgate.errors import InputError, ToolError
from passgate.language import t


@dataclass(frozen=True)
class Hunk:
    old: range
    new: range


class Trees:
    def __init__(self, root: Path, base: str, fix: str, paths: Sequence[str]) -> None:
        self.base, self.fix, self._paths = base, fix, list(paths)
        self._git = git.Git(root)
        for path in paths:
            empty = self._run("hash-object", "-t", "tree", os.devnull).decode().strip()
            listings = (self._run("diff-tree", "-r", "--name-only", empty, tree, "--", path) for tree in (base, fix))
            if not path.startswith(":") and not any(listings):
                raise InputError(t("'{}' matches no file that git keeps in {}. Fix the path.", path, root))
        self.changes: list[tuple[str | None, str | None]] = []
        """Each changed file's old and new name, anywhere in the tree."""
        fields = iter(self._names("diff-tree", "-r", "-z", "-M", "--name-status", "--ignore-submodules", base, fix))
        for status in fields:
            old = next(fields)
            new = next(fields) if status.startswith("R") else old
            self.changes.append((None if status == "A" else old, None if status == "D" else new))

    def close(self) -> None:
        self._git.clear_cache()

    def _run(self, *args: str) -> bytes:
        code, out, error = self._git.execute(
            ["git", *args], with_extended_output=True, with_exceptions=False, stdout_as_string=False
        )
        if code and (args[0], code) != ("grep", 1):
            raise ToolError(t("git {} failed in {}: {}", args[0], self._git.working_dir, error))
        return bytes(out)

    def _names(self, *args: str) -> list[str]:
        return [os.fsdecode(name) for name in self._run(*args).split(b"\0")[:-1]]

    def holding(self, tree: str, words: Sequence[str], suffixes: Iterable[str], *, every: bool) -> set[str]:
        """The files within the paths that hold every one, or any, of the words. `suffixes` may narrow them."""
        paths = self._paths or [f":(icase)*{suffix}" for suffix in suffixes]
        options = ["-lzF", "--no-color", "--no-recurse-submodules", *(["--all-match"] if every else [])]
        options += [arg for word in words or [""] for arg in ("-e", word)]
        names = self._names("grep", *options, tree, "--", *paths)
        return {name.removeprefix(f"{tree}:") for name in names}

    def changed_within_paths(self) -> set[str]:
        return set(self._names("diff-tree", "-r", "-z", "--name-only", self.base, self.fix, "--", *self._paths))

    def blob(self, tree: str, path: str) -> tuple[str, int]:
        """A file's id and size."""
        ref = f"{tree}:{path}"
        if not ref.isprintable():  # git's batch mode takes lines of UTF-8
            ref = self._run("rev-parse", ref).decode().strip()
        blob, _, size = self._git.get_object_header(ref)
        return os.fsdecode(blob), size

    def read(self, blob: str) -> bytes:
        return self._git.get_object_data(blob)[3]

    def hunks(self, old: str, new: str) -> list[Hunk]:
        options = ("-U0", "--inter-hunk-context=0", "-w", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
        diff = self._run("diff", *options, self.blob(self.base, old)[0], self.blob(self.fix, new)[0])
        headers = re.findall(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return [Hunk(_lines(*header[:2]), _lines(*header[2:])) for header in headers]


def _lines(start: bytes, count: bytes) -> range:
    first = int(start) + (count == b"0")  # git gives an empty range by the line before it
    return range(first, first + int(count or 1))
