"""Tasks, found by name. The built-in ones are the modules of `passgate.tasks`.

Another package adds one by naming a module in the entry-point group `passgate.tasks`.
"""

from __future__ import annotations

import importlib
from functools import cache
from types import ModuleType
from typing import Any

from passgate._util.resources import shipped
from passgate.engine.facts import disagreements
from passgate.errors import InputError, ToolError, near_miss
from passgate.language import listed, t

GROUP = "passgate.tasks"


@cache
def _built_in() -> list[str]:
    return [path.stem for path in shipped("tasks").glob("[a-z]*.py")]


def find_task(name: str) -> ModuleType:
    """A module with `run(context)` or `examine(submission)`, and perhaps `ARGUMENTS`, `FACTS` and `check(setup)`."""
    if name in (built_in := _built_in()):
        return importlib.import_module(f"passgate.tasks.{name}")

    from importlib.metadata import entry_points

    added = {point.name: point.module for point in entry_points(group=GROUP)}
    if name not in added:
        known = sorted([*built_in, *added])
        raise InputError(t("there is no task '{}'.", name) + near_miss(name, known, t("There are: {}.", listed(known))))
    try:
        return importlib.import_module(added[name])
    except ImportError as error:
        raise InputError(t("the task '{}' cannot be imported: {}. Install its package again.", name, error)) from error


def as_declared(name: str, facts: dict[str, Any]) -> dict[str, Any]:
    """What a task has returned. Flows were checked against its `FACTS`, so it must keep to them."""
    declared = getattr(find_task(name), "FACTS", None)
    if declared is not None and (found := next(disagreements(declared, facts), None)):
        raise ToolError(t("The task '{}' returned a fact that its FACTS do not allow: {} Fix the task.", name, found))
    return facts
