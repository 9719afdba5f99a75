"""Tasks, found by name. The built-in ones are the modules of `passgate.tasks`.

Another package adds one by naming a module in the entry-point group `passgate.tasks`.
"""

from __future__ import annotations

import importlib
from types import ModuleType

from passgate.errors import InputError, near_miss
from passgate.resources import shipped

GROUP = "passgate.tasks"


def find_task(name: str) -> ModuleType:
    """A module with `run(context)` or `examine(submission)`, and perhaps `ARGUMENTS` and `check(setup)`."""
    built_in = [path.stem for path in shipped("tasks").glob("[a-z]*.py")]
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
