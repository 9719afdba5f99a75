"""The names that a template may use."""

from collections.abc import Callable, Mapping
from typing import Any


class Names:
    """Dotted names, looked up as they are used: `params.workload.size`."""

    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self._lookup = lookup

    def __getitem__(self, name: str) -> Any:
        return self._lookup(name)


class FactNames(Names):
    """A step's facts. Not the dict itself, whose methods would hide facts called `values` or `items`."""

    def __init__(self, facts: Mapping[str, Any]) -> None:
        super().__init__(facts.__getitem__)
        self.facts = facts
