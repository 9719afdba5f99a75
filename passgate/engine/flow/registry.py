"""Tasks, found by name. The built-in ones are the modules of `passgate.tasks`.

Another package adds one by naming a module in the entry-point group `passgate.tasks`.
"""

from __future__ import annotations

import importlib
from functools import cache
from types import ModuleType
from typing import Any

from passgate._util.resources import shipped
from passgate.errors import InputError, ToolError, near_miss

GROUP = "passgate.tasks"


@cache
def _built_in() -> list[str]:
    return [path.stem for path in shipped("tasks").glob("[a-z]*.py")]


def find_task(name: str) -> ModuleType:
    """A module with `run(context)` or `examine(submission)`, and perhaps `ARGUMENTS`, `FACTS` and `check(setup)`."""
    built_in = _built_in()
    if name in built_in:
        return importlib.import_module(f"passgate.tasks.{name}")

    from importlib.metadata import entry_points

    added = {point.name: point.module for point in entry_points(group=GROUP)}
    if name not in added:
        known = sorted([*built_in, *added])
        raise InputError(f"there is no task '{name}'.{near_miss(name, known) or ' There are: ' + ', '.join(known)}")
    try:
        return importlib.import_module(added[name])
    except ImportError as error:
        raise InputError(f"the task '{name}' cannot be imported: {error}. Install its package again.") from error


def as_declared(name: str, facts: dict[str, Any]) -> dict[str, Any]:
    """What a task has returned. Flows were checked against its `FACTS`, so it must keep to them."""
    from passgate.engine.facts import disagreements

    declared = getattr(find_task(name), "FACTS", None)
    if declared is not None and (found := next(disagreements(declared, facts), None)):
        raise ToolError(f"The task '{name}' returned a fact that its FACTS do not allow: {found} Fix the task.")
    return facts
