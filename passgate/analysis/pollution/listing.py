"""What the driver found the user's arguments to mean, and the requests and commands that run a part of it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from passgate.analysis.pollution.model import Suite
from passgate.errors import InputError, near_miss
from passgate.language import joined, t

DRIVER = Path(__file__).with_name("_driver.py")


@dataclass
class Listing:
    unittest: bool
    cwd: Path
    tests: dict[str, str]
    modules: list[str]
    broken: dict[str, str]
    paths: list[str]
    """pytest's arguments that name tests; for unittest, the folder that discovery put on `sys.path`."""
    options: list[str] = field(default_factory=list)
    root: list[str] = field(default_factory=list)
    """Options that keep pytest's root and configuration file, where fewer paths could change them."""
    aliases: dict[str, str] = field(default_factory=dict)
    shuffled: bool = False

    def resolve(self, test: str) -> str:
        """The id of the one test that the user means."""
        file, colons, rest = test.partition("::")
        typed = test if self.unittest or not file else os.path.relpath(self.cwd / file, self.cwd) + colons + rest
        if known := next((name for name in (test, typed, self.aliases.get(test)) if name in self.tests), None):
            return known
        inside = (".",) if self.unittest else ("::", "[", "/")
        for module in self.broken:
            if typed == module or typed.startswith(tuple(module + mark for mark in inside)):
                self.tests[typed] = module  # another module may be what breaks its import
                return typed
        starts, ends = tuple(typed + mark for mark in inside), tuple(mark + test for mark in inside)
        close = [name for name in self.tests if name.startswith(starts) or name.endswith(ends)]
        if len(close) == 1:
            return close[0]
        if close:
            raise InputError(t("'{}' names {} tests. Give one, such as '{}'.", test, len(close), close[0]))
        hint = near_miss(typed, self.tests) or t(" Give its whole id, and arguments that collect it.")
        errors = [t("{} cannot be imported: {}", *broken) for broken in self.broken.items()]
        message = t("'{}' is not among the {} tests collected.", test, len(self.tests)) + hint
        raise InputError(joined([message, *errors[:3]], "\n"))

    @property
    def suite(self) -> Suite:
        return Suite(self.tests, self.modules, self.broken, self.shuffled)

    def _split(self, items: Sequence[str], victim: str) -> tuple[list[str], list[str]]:
        """The tests to run, and the modules to import."""
        needed = {self.tests.get(item, item) for item in (*items, victim)}
        modules = [module for module in self.modules if module in needed]
        return [item for item in (*items, victim) if item in self.tests], modules + sorted(needed - set(modules))

    def request(self, items: Sequence[str], victim: str) -> dict[str, Any]:
        """Asks the driver for these alone. It keeps the user's folders: pytest is slow to collect many named files."""
        tests, modules = self._split(items, victim)
        if self.unittest:
            return {"tests": tests, "modules": modules, "home": self.tests[victim], "paths": self.paths}
        files = [Path(os.path.normpath(self.cwd / module)) for module in modules]
        wanted = {path for file in files for path in (file, *file.parents)}
        places = ((word, Path(os.path.normpath(self.cwd / word.partition("::")[0]))) for word in self.paths)
        paths = [word for word, place in places if place in wanted or not place.exists()]  # --pyargs takes names
        return {"tests": tests, "modules": modules, "args": [*self.options, *self.root, *paths]}

    def arguments(self, items: Sequence[str], victim: str) -> list[str]:
        """What to give Python to run just these, without passgate."""
        tests, modules = self._split(items, victim)
        imported = [module for module in modules if module not in {self.tests[test] for test in tests}]
        if self.unittest and imported:
            code = f"import unittest; list(map(__import__, {modules!r})); unittest.main(None)"  # not a message
            return ["-c", code, *tests]
        if self.unittest:
            return ["-m", "unittest", *tests]
        ahead = modules[: modules.index(self.tests[victim])]
        node_ids = {test: node for node, test in self.aliases.items()}
        prefixes = {node_ids.get(test, test).partition("::")[0] for test, at in self.tests.items() if at in imported}
        return [
            *("-m", "pytest", *self.options, *self.root),
            *["--continue-on-collection-errors"] * any(module in self.broken for module in imported),
            *(f"--deselect={prefix}::" for prefix in sorted(prefixes)),
            *(module for module in imported if module in ahead),
            *tests,
            *(module for module in imported if module not in ahead),
        ]

    def command(self, python: str, items: Sequence[str], victim: str, env: Mapping[str, str]) -> str:
        variables = {name: shlex.quote(value) for name, value in env.items()}
        if self.unittest and self.paths:
            inherited = f":{variables['PYTHONPATH']}" if "PYTHONPATH" in env else '"${PYTHONPATH:+:$PYTHONPATH}"'
            variables["PYTHONPATH"] = shlex.quote(":".join(self.paths)) + inherited
        settings = "".join(f"{shlex.quote(name)}={value} " for name, value in variables.items())
        return "env " * bool(settings) + settings + shlex.join([python, *self.arguments(items, victim)])
