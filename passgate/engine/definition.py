"""A flow, as checked and frozen. These are plain values: a run reads them back from its journal without YAML.

Their words stay as the flow has them. To show a title, description, `why` or `help`, put it through `translated`.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from passgate.errors import InputError, near_miss
from passgate.language import LANGUAGES, listed, phrase, t

Kind = Literal["run", "task", "note", "edit", "probe", "files", "loop"]
Otherwise = Literal["refuse", "fail", "reopen", "warn"]
Command = str | list[str]
UNMET = phrase("`{}` does not hold.")
"""The message of a condition that was given none."""


@dataclass(frozen=True)
class Param:
    """A setting's type, default and bounds."""

    type: str = "text"
    default: Any = None
    help: str = field(default="", compare=False)
    choices: list[str] = field(default_factory=list)
    min: float | None = None
    max: float | None = None
    required: bool = False
    locked: bool = False
    """It may not change once the edit has opened, nor may the files that it names."""
    incidental: bool = False
    """It has no bearing on a result (a limit, a job count), so a change stales nothing."""


LANGUAGE = Param("text", "en", phrase("The language of messages, forms and reports."), [*LANGUAGES], incidental=True)


def with_language(params: dict[str, Param]) -> dict[str, Param]:
    """Every flow takes `language`, unless it has a use of its own for that name."""
    return params if any(key.partition(".")[0] == "language" for key in params) else params | {"language": LANGUAGE}


@dataclass(frozen=True, repr=False)
class Condition:
    """What must hold, and what to say and do if it does not."""

    that: str
    message: str
    why: str = ""
    fix: str = ""
    otherwise: Otherwise = "refuse"


@dataclass(frozen=True, repr=False)
class Loop:
    """Where a loop goes back to, and when it ends."""

    back_to: str
    until: str
    at_most: str
    unmet: str = ""
    """Words for a false `until`."""
    met: str = ""
    """A template for a sentence that follows the news of a true `until`."""


@dataclass(frozen=True, repr=False)
class Step:
    """One step, of any kind."""

    id: str
    kind: Kind
    title: str = ""
    why: str = ""
    needs: list[str] = field(default_factory=list)
    run: Command | None = None
    task: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    sections: list[list[str]] = field(default_factory=list)
    """Each section's heading, then the other headings that are accepted for it."""
    form: str = ""
    when: Condition | None = None
    require: list[Condition] = field(default_factory=list)
    expect: list[Condition] = field(default_factory=list)
    optional: bool = False
    timeout: str = ""
    retries: int = 0
    reopen_on_failure: bool = False
    loop: Loop | None = None
    with_probe: bool = False
    """It speaks for the base with the probe laid over it, and is skipped if the probe is."""
    on_base: list[str] | None = None
    """It runs in a copy of the base, with those of the candidate's files laid over it that match these globs."""
    examine: str = ""
    """The task that works out further facts of a note or an edit, as it is submitted."""
    may_be_empty: bool = False
    """The probe may be submitted with no change, as when only a setting differs."""
    alone: bool = False
    """It is a measurement, so no other runs on the machine meanwhile."""
    while_waiting: bool = False
    """It is put off until a later step needs it or waits for a person, who may write a note while it runs."""

    @property
    def waits(self) -> bool:
        return self.kind in ("note", "edit", "probe", "files")

    @property
    def changes_source(self) -> bool:
        return self.kind in ("edit", "probe")


@dataclass(frozen=True, repr=False)
class Flow:
    """The steps in their order, and the settings that they take."""

    name: str
    description: str
    params: dict[str, Param]
    steps: list[Step]

    @cached_property
    def by_id(self) -> dict[str, Step]:
        return {step.id: step for step in self.steps}

    @cached_property
    def edit(self) -> Step | None:
        return next((step for step in self.steps if step.kind == "edit"), None)

    def step(self, step_id: str) -> Step:
        """The step that a user has named."""
        if step_id not in self.by_id:
            hint = near_miss(step_id, self.by_id, t("Its steps are: {}.", listed(self.by_id)))
            raise InputError(t("the flow '{}' has no step '{}'.", self.name, step_id) + hint)
        return self.by_id[step_id]

    @cached_property
    def probe(self) -> Step | None:
        return next((step for step in self.steps if step.kind == "probe"), None)

    def body(self, loop: Step) -> list[Step]:
        """The steps that a loop repeats, itself last."""
        assert loop.loop
        ids = list(self.by_id)
        return self.steps[ids.index(loop.loop.back_to) : ids.index(loop.id) + 1]

    def freeze(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def thaw(cls, data: dict[str, Any]) -> Flow:
        params = with_language({key: Param(**fields) for key, fields in data["params"].items()})
        return cls(data["name"], data["description"], params, [_thaw_step(step) for step in data["steps"]])


def _thaw_step(data: dict[str, Any]) -> Step:
    nested: dict[str, Any] = {
        "when": data["when"] and Condition(**data["when"]),
        "require": [Condition(**fields) for fields in data["require"]],
        "expect": [Condition(**fields) for fields in data["expect"]],
        "loop": data["loop"] and Loop(**data["loop"]),
    }
    return Step(**(data | nested))
