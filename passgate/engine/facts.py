"""What a task declares about its facts, and the check that what it returns agrees."""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from passgate.errors import near_miss
from passgate.language import listed, t

FactType = Literal["text", "int", "float", "bool", "list", "map", "record", "any"]

_PYTHON: dict[FactType, tuple[type, ...]] = {
    "text": (str,),
    "int": (int,),
    "float": (float, int),
    "bool": (bool,),
    "list": (list, tuple),
    "map": (dict,),
    "record": (dict,),
    "any": (object,),
}


@dataclass(frozen=True)
class Fact:
    """A fact's type and meaning. A task may leave any fact out, and a condition that uses it is then unmet."""

    type: FactType
    help: str = ""
    values: Sequence[str] = ()
    """All that a text can be, as for a verdict."""
    nullable: bool = False
    items: Fact | None = None
    """Each item of a list, or each value of a map. A map has any keys."""
    fields: Mapping[str, Fact] = dataclasses.field(default_factory=dict)
    """A record's keys."""

    def __post_init__(self) -> None:
        if self.type not in _PYTHON:
            raise ValueError(t("'{}' is no type of fact. Use one of: {}.", self.type, listed(_PYTHON)))

    @classmethod
    def of(cls, annotation: Any, help: str = "", /, **helps: str) -> Fact:
        """From a Python type, such as `list[str] | None`. For a dataclass, `helps` describes its fields."""
        origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
        if origin in (types.UnionType, typing.Union):
            others = [each for each in arguments if each is not types.NoneType]
            fact = cls.of(others[0], help, **helps) if len(others) == 1 else cls("any", help)
            return replace(fact, nullable=len(others) < len(arguments))
        if origin is Literal:
            return cls("text", help, values=arguments)
        if dataclasses.is_dataclass(origin):
            return cls("record", help, fields=fields_of(origin, **helps))
        if origin in (list, Sequence, dict, Mapping):
            items = cls.of(arguments[-1], **helps) if arguments else None
            return cls("list" if origin in (list, Sequence) else "map", help, items=items)
        kinds = [name for name, python in _PYTHON.items() if origin in python]
        return cls(kinds[0] if kinds else "any", help)

    def admits(self, value: Any) -> bool:
        """Whether the value is of this type, whatever it holds."""
        if self.type == "any" or value is None:
            return self.type == "any" or self.nullable
        if isinstance(value, bool) != (self.type == "bool") or not isinstance(value, _PYTHON[self.type]):
            return False
        return not self.values or value in self.values

    def __str__(self) -> str:
        kind = t("one of {}", listed(map(repr, self.values))) if self.values else t("of type {}", self.type)
        return t("{} or none", kind) if self.nullable else kind


def fields_of(record: Any, /, **helps: str) -> dict[str, Fact]:
    """The facts that `asdict` makes of a dataclass."""
    hints = typing.get_type_hints(record)
    facts = {field.name: Fact.of(hints[field.name]) for field in dataclasses.fields(record)}
    return facts | {name: replace(facts[name], help=words) for name, words in helps.items()}


def disagreements(declared: Mapping[str, Fact], facts: Mapping[str, Any], within: str = "") -> Iterator[str]:
    """How the facts differ from their declaration."""
    for name, value in facts.items():
        if name in declared:
            yield from _disagreements(declared[name], value, f"{within}{name}")
        else:
            yield t("'{}{}' is not declared.", within, name) + near_miss(str(name), declared)


def _disagreements(fact: Fact, value: Any, name: str) -> Iterator[str]:
    if not fact.admits(value):
        yield t("'{}' must be {}, and is {}.", name, str(fact), f"{value!r:.80}")
    elif value and fact.type == "record":
        yield from disagreements(fact.fields, value, f"{name}.")
    elif value and fact.items:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _disagreements(fact.items, item, f"{name}[{key!r}]")


LEAD = Fact(
    "record",
    "What a pull request's comment and the page show first.",
    fields={
        "title": Fact("text", "The result, in a line."),
        "points": Fact(
            "list", "A few more.", items=Fact("record", fields={"label": Fact("text"), "text": Fact("text")})
        ),
        "reproducible": Fact("bool", "Whether `passgate reproduce` takes the run's bundle."),
    },
)


def lead_in(facts: Mapping[str, Any]) -> dict[str, Any] | None:
    """A report's fact `lead`, if it has that shape. Another package's task may mean something else by the name."""
    lead = facts.get("lead")
    if not lead or any(_disagreements(LEAD, lead, "lead")) or not {"title", "points"} <= lead.keys():
        return None
    return dict(lead) if all(len(point) == 2 for point in lead["points"]) else None
