"""The checks on a flow's steps: their keys, their order, and every name that their templates use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NoReturn

from passgate._util import yamlfile
from passgate._util.resources import shipped
from passgate._util.yamlfile import Mapping, Node, Scalar, fail, items, text
from passgate.engine.definition import UNMET, Condition, Kind, Loop, Param, Step
from passgate.engine.facts import Fact
from passgate.engine.flow import expressions, fact_uses
from passgate.engine.flow.params import coerce
from passgate.engine.flow.registry import find_task
from passgate.errors import InputError, near_miss
from passgate.language import joined, listed, sentences, t, translated

MAX_STEPS = 500

_ANY = ("id", "title", "why", "needs", "require")
_WHERE = ("with_probe", "on_base", "alone", "while_waiting")
_EXECUTED = (*_ANY, *_WHERE, "when", "optional", "expect", "inputs", "outputs", "timeout", "retries", "on_failure")
_KEYS: dict[Kind, tuple[str, ...]] = {
    "run": ("run", *_EXECUTED, "reads"),
    "task": ("task", "with", *_EXECUTED),
    "note": ("await", *_ANY, "when", "optional", "expect", "sections", "form", "examine"),
    "edit": ("await", *_ANY, "when", "expect", "sections", "form", "examine"),
    "probe": ("await", *_ANY, "when", "optional", "expect", "may_be_empty"),
    "files": ("await", *_ANY, "when", "optional"),
    "loop": ("loop", *_ANY),
}
_ALL_KEYS = sorted({key for keys in _KEYS.values() for key in keys})
_NAMES = ("params", "steps", "round", "out", "root")


def typed(node: Node, what: str, param: Param) -> Any:
    try:
        return coerce(param, node)
    except ValueError as error:
        fail(node, t("'{}' {}", what, error))


@contextmanager
def _at(node: Node) -> Iterator[None]:
    """Give an error this node's file and line."""
    try:
        yield
    except InputError as error:
        fail(node, str(error))


def alias(step_id: str) -> str:
    """A step's name in templates and variables, where a hyphen cannot stand."""
    return step_id.replace("-", "_")


def load_steps(nodes: list[Node], params: dict[str, Param]) -> list[Step]:
    if len(nodes) > MAX_STEPS:
        fail(nodes[MAX_STEPS], t("more steps than the limit of {}. Split the flow.", MAX_STEPS))
    steps: dict[str, Step] = {}
    upstream: dict[str, set[str]] = {}
    facts: dict[str, Fact] = {}
    known = {"steps": Fact("any", fields=facts), "params": fact_uses.of_params(params), "note": fact_uses.NOTE}
    for node in nodes:
        mapping = yamlfile.mapping(node, t("a step"), _ALL_KEYS)
        step = _StepReader(mapping, params, steps, upstream, known).read()
        steps[step.id] = step
        facts[step.id] = facts[alias(step.id)] = fact_uses.seen_by_later_steps(step)
    kinds = [step.kind for step in steps.values()]
    if "probe" in kinds and "edit" not in kinds:
        fail(nodes[kinds.index("probe")], t("a probe needs a base, which only a flow with an edit step has. Add one."))
    return list(steps.values())


@dataclass
class _StepReader:
    node: Mapping
    params: dict[str, Param]
    earlier: dict[str, Step]
    upstream_of: dict[str, set[str]]
    known: dict[str, Fact]

    def __post_init__(self) -> None:
        earlier, upstream = self.earlier, self.upstream_of
        self.after_edit = any(step.kind == "edit" for step in earlier.values())
        self.id = self._id()
        self.kind = self._kind()
        self.needs = self._needs()
        self.upstream = upstream[self.id] = set(self.needs).union(*(upstream[need] for need in self.needs))
        self.task, self.examine = self._task("task", "run"), self._task("examine", "examine")
        self.known = self.known | {"facts": fact_uses.own_facts(self.kind, self.task or self.examine)}

    def read(self) -> Step:
        node = self.node
        return Step(
            id=self.id,
            kind=self.kind,
            title=self._value("title", Param(default="")),
            why=self._value("why", Param(default="")).strip(),
            needs=self.needs,
            run=self._command() if "run" in node else None,
            task=self.task,
            args=self._arguments() if "task" in node else {},
            inputs=[self._template(item) for item in items(node.get("inputs"))],
            outputs=[self._output(item) for item in items(node.get("outputs"))],
            reads=[self._read(item) for item in items(node.get("reads"))],
            sections=[self._headings(section) for section in items(node.get("sections"))],
            form=self._form() if "form" in node else "",
            when=self._condition(node["when"], "when") if "when" in node else None,
            require=[self._condition(item, "require") for item in items(node.get("require"))],
            expect=[self._condition(item, "expect") for item in items(node.get("expect"))],
            timeout=self._templated(node["timeout"], "timeout", Param("duration")) if "timeout" in node else "",
            retries=self._value("retries", Param("int", 0, min=0, max=100)),
            reopen_on_failure=self._outcome(node, "on_failure", ["fail", "reopen"]) == "reopen",
            loop=self._loop() if "loop" in node else None,
            with_probe=self._with_probe(),
            on_base=self._on_base() if "on_base" in node else None,
            examine=self.examine,
            **{key: self._flag(key) for key in ("optional", "may_be_empty", "alone", "while_waiting")},
        )

    def _value(self, key: str, shape: Param) -> Any:
        return typed(self.node[key], key, shape) if key in self.node else shape.default

    def _flag(self, key: str) -> Any:
        return self._value(key, Param("bool", False))

    def _id(self) -> str:
        if "id" not in self.node:
            fail(self.node, t("this step needs an 'id'."))
        name = text(self.node["id"], "'id'")
        if not re.fullmatch(r"\w[\w-]{0,63}", name):
            fail(self.node["id"], t("'{}' cannot be a step's id. Use up to 64 letters, digits, - and _.", name))
        if any(alias(name).lower() == alias(other).lower() for other in self.earlier):
            fail(self.node["id"], t("an earlier step is called '{}' too. Rename one.", name))
        return name

    def _kind(self) -> Kind:
        given = [key for key in ("run", "task", "await", "loop") if key in self.node]
        if len(given) != 1:
            found = t("has {}", joined(given, " and ", " 和 ")) if given else t("does nothing")
            fail(self.node, t("step '{}' {}. Give it one of run, task, await and loop.", self.id, found))
        kind: Kind = self._value("await", Param(default=given[0], choices=["note", "edit", "probe", "files"]))
        for key in self.node:
            if key not in _KEYS[kind]:
                fail(key, t("'{}' does not apply to a step of kind '{}'. Remove it.", key, kind))
        if kind == "edit" and self.after_edit:
            fail(self.node, t("a flow has at most one edit step. To edit again, add a loop."))
        if kind == "probe" and (self.after_edit or any(step.kind == "probe" for step in self.earlier.values())):
            fail(self.node, t("a flow has at most one probe, before the edit. To probe again, add a loop."))
        return kind

    def _with_probe(self) -> bool:
        wanted: bool = self._flag("with_probe")
        if wanted and (self.after_edit or not any(self.earlier[name].kind == "probe" for name in self.upstream)):
            fail(self.node["with_probe"], t("'with_probe' is for a step before the edit that needs a probe."))
        return wanted

    def _on_base(self) -> list[str]:
        if not self.after_edit:
            fail(self.node["on_base"], t("'on_base' uses a candidate's files, so it comes after the edit."))
        return [self._template(item) for item in items(self.node["on_base"])]

    def _task(self, key: str, function: str) -> str:
        if key not in self.node:
            return ""
        name = text(self.node[key], f"'{key}'")
        with _at(self.node[key]):
            task = find_task(name)
            fact_uses.own_facts("task", name)
        if not hasattr(task, function):
            fail(self.node[key], t("the task '{}' has no function '{}', so '{}' cannot name it.", name, function, key))
        return name

    def _earlier_step(self, node: Node, key: str) -> str:
        name = text(node, f"'{key}'")
        if name not in self.earlier:
            fail(node, t("'{}' names '{}', which is no earlier step.", key, name) + near_miss(name, self.earlier))
        return name

    def _needs(self) -> list[str]:
        if "needs" in self.node:
            needs = [self._earlier_step(item, "needs") for item in items(self.node["needs"])]
        else:
            needs = list(self.earlier)[-1:]
        # What speaks for a candidate or a finished loop cannot come before it, whatever `needs` says.
        needs += [step.id for step in self.earlier.values() if step.kind in ("edit", "loop")]
        if self.kind == "edit":  # the probe is set aside first
            needs += [step.id for step in self.earlier.values() if step.kind == "probe" or step.with_probe]
        if self.kind == "loop":
            needs += self.earlier
        return list(dict.fromkeys(needs))

    def _command(self) -> str | list[str]:
        node = self.node["run"]
        if isinstance(node, list) and node:
            return [self._template(item) for item in node]
        command = text(node, "'run'")
        if re.search(r"\{\{\s*(params|steps)\b", command):
            fail(node, t("a string 'run' is not templated. Use the variable, such as \"$PASSGATE_SIZE\", or a list."))
        return command

    def _arguments(self) -> dict[str, Any]:
        known: dict[str, Param] = getattr(find_task(self.task), "ARGUMENTS", {})
        given = yamlfile.mapping(self.node.get("with", Mapping()), t("the task '{}'", self.task), known)
        arguments = {}
        for key, shape in known.items():
            if key in given and shape.type == "step":
                arguments[key] = self._needed_step(given[key], text(given[key], f"'{key}'"))
            elif key in given:
                arguments[key] = self._templated(given[key], key, shape)
            elif shape.required and not (shape.type == "step" and shape.default in self.upstream):
                lack = t("the task '{}' needs '{}' under 'with'.", self.task, key)
                fail(self.node, sentences([lack, translated(shape.help)]))
        return arguments

    def _templated(self, node: Node, key: str, shape: Param) -> Any:
        """A value that is checked now, unless it has templates to fill in first."""
        if isinstance(node, list) and shape.type not in ("text", "duration", "int"):
            return [self._template(item) for item in node]
        if isinstance(node, Scalar) and expressions.is_template(node):
            return self._template(node)
        value = typed(node, key, shape)
        for item in node.values() if isinstance(node, Mapping) else ():
            if isinstance(item, Scalar):
                self._template(item)
        return value if isinstance(node, Mapping) else str(node)

    def _needed_step(self, node: Node, name: str) -> str:
        ids = {alias(step_id): step_id for step_id in self.earlier}
        if alias(name) not in ids:
            fail(node, t("'{}' is no earlier step.", name) + near_miss(name, self.earlier))
        if ids[alias(name)] not in self.upstream:
            fail(node, t("step '{}' uses '{}' without needing it. Add it to 'needs'.", self.id, name))
        return ids[alias(name)]

    def _template(self, node: Node, extra: tuple[str, ...] = (), *, expression: bool = False) -> str:
        if not isinstance(node, Scalar):
            text(node, t("this value"))
        source = str(node)
        if expression and expressions.is_template(source):
            fail(node, t("a condition is written without {{{{ }}}}."))
        template = f"{{{{ {source} }}}}" if expression else source
        with _at(node):
            chains = expressions.references(template)
        for root, *rest in chains:
            if root not in (known := (*_NAMES, *extra)):
                fail(node, t("'{}' means nothing here.", root) + near_miss(root, known, t("Use {}.", listed(known))))
            if root == "steps" and rest:
                self._needed_step(node, rest[0])
            name = ".".join(rest) if root == "params" else ""
            if name and not any(f"{name}.".startswith(f"{key}.") or key.startswith(f"{name}.") for key in self.params):
                self._no_param(node, name)
        if chains:
            with _at(node):
                fact_uses.check(expressions.parse(template), self.known)
        return source

    def _no_param(self, node: Node, name: str) -> NoReturn:
        fail(node, t("there is no parameter '{}'.", name) + near_miss(name, self.params))

    def _read(self, node: Node) -> str:
        name = text(node, t("an item of 'reads'"))
        return name if name in self.params else self._no_param(node, name)

    def _output(self, node: Node) -> str:
        path = PurePosixPath(text(node, t("an output")))
        if path.is_absolute() or ".." in path.parts or not path.parts:
            fail(node, t("the output '{}' must lie in the step's own folder. Write it under $PASSGATE_OUT.", node))
        return str(path)

    def _headings(self, node: Node) -> list[str]:
        return [text(name, t("a section")) for name in items(node) or [node]]

    def _form(self) -> str:
        name = text(self.node["form"], "'form'")
        forms = [path.name.removesuffix(".md.j2") for path in shipped("templates", "forms").glob("*.md.j2")]
        if name not in forms:
            fail(self.node["form"], t("there is no form '{}'.", name) + near_miss(name, forms))
        return name

    def _outcome(self, node: Mapping, key: str, choices: list[str]) -> Any:
        outcome = typed(node[key], key, Param(choices=choices)) if key in node else choices[0]
        if outcome == "reopen" and not self.after_edit:
            fail(node[key], t("only a step after the edit can reopen it."))
        return outcome

    def _condition(self, node: Node, key: str) -> Condition:
        extra = () if key != "expect" else ("facts", "note") if "await" in self.node else ("facts",)
        if isinstance(node, Scalar):
            return Condition(self._template(node, extra, expression=True), UNMET.format(node))
        keys = ("that", "message") if key == "when" else ("that", "message", "why", "fix", "otherwise")
        fields = yamlfile.mapping(node, t("a condition"), keys)
        if "that" not in fields or "message" not in fields:
            fail(node, t("a condition needs 'that', and a 'message' for when it does not hold."))
        words = {name: self._template(fields[name], extra).strip() for name in keys[1:4] if name in fields}
        return Condition(
            that=self._template(fields["that"], extra, expression=True),
            otherwise=self._outcome(fields, "otherwise", ["refuse", "fail", "reopen", "warn"]),
            **words,
        )

    def _loop(self) -> Loop:
        fields = yamlfile.mapping(self.node["loop"], t("a loop"), ("back_to", "until", "at_most", "unmet", "met"))
        if not fields.keys() >= {"back_to", "until", "at_most"}:
            fail(fields, t("a loop needs 'back_to', 'until' and 'at_most'."))
        back_to = self._earlier_step(fields["back_to"], "back_to")
        ids = list(self.earlier)
        if any(self.earlier[name].loop for name in ids[ids.index(back_to) :]):
            fail(fields["back_to"], t("loops cannot overlap. Go back to a step after the earlier loop."))
        return Loop(
            back_to,
            self._template(fields["until"], expression=True),
            self._templated(fields["at_most"], "at_most", Param("int", min=1)),
            yamlfile.text(fields["unmet"], "unmet") if "unmet" in fields else "",
            self._template(fields["met"]) if "met" in fields else "",
        )
