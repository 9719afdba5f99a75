"""The references of tasks and settings, made from their declarations. `scripts/references` writes them."""

import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import yaml

from passgate._util.resources import shipped
from passgate._util.templating import code
from passgate.engine.flow.loader import load_flow
from passgate.engine.flow.registry import find_task

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
_MADE = "<!-- Made by scripts/references from the declarations. Change those, and not this page. -->"


def _flows():
    return [load_flow(path) for path in sorted(shipped("flows").glob("*.yaml"))]


def _table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _prose(text):
    """A declaration's help, which may hold code in backticks."""
    parts = re.split("(`[^`]*`)", " ".join(text.split()))
    return "".join(re.sub(r"\|" if part.startswith("`") else r"[|<*$]", r"\\\g<0>", part) for part in parts)


def _describe(param):
    if param.choices:
        kind = ", ".join(map(code, param.choices))
    else:
        bounds = [f"{word} {end:,.10g}" for word, end in (("from", param.min), ("to", param.max)) if end is not None]
        kind = " ".join([param.type, *bounds])
    default = param.default
    shown = "" if default in (None, "", [], {}) else code(default if isinstance(default, str) else json.dumps(default))
    marks = [f"*{name}*" for name in ("locked", "incidental") if getattr(param, name)]
    return [kind, "required" if param.required else shown, " ".join([_prose(param.help), *marks]).strip()]


def _type_of(fact):
    if fact.values:
        kind = ", ".join(map(code, fact.values))
    else:
        kind = f"{fact.type} of {_type_of(fact.items)}" if fact.items else fact.type
    return kind + " or none" * fact.nullable


def _fact_rows(facts, within=""):
    """A record's fields get rows of their own if they have help, and are else named in its row."""
    for name, fact in facts.items():
        fields = (fact.items or fact).fields
        described = {key: field for key, field in fields.items() if field.help}
        others = ", ".join(code(key) for key in fields if key not in described)
        meaning = f"{_prose(fact.help)} {f'Keys: {others}.' if others else ''}".strip()
        yield [code(within + name), _type_of(fact), meaning]
        yield from _fact_rows(described, f"{within}{name}{'[]' if fact.items else ''}.")


def tasks():
    used_by = defaultdict(dict)
    for flow in _flows():
        for step in flow.steps:
            used_by[step.task or step.examine][flow.name] = None
    names = sorted(path.stem for path in shipped("tasks").glob("[a-z]*.py"))
    parts = [
        "# Tasks and their facts",
        _MADE,
        "A [step](flows.md#steps) names a task with `task`, and gives its arguments under `with`. An argument of\n"
        "the type `step` is the id of a step that it needs. Most tasks also read [settings](settings.md), which a\n"
        "flow takes in with `uses`. Conditions see the facts.",
        " · ".join(f"[{name}](#{name})" for name in names),
    ]
    for name in names:
        task = find_task(name)
        how = "" if hasattr(task, "run") else " A note or an edit names it with `examine`."
        where = f" In: {', '.join(map(code, used_by[name]))}." if used_by[name] else ""
        arguments = [[code(key), *_describe(param)] for key, param in getattr(task, "ARGUMENTS", {}).items()]
        parts += [
            f"## {name}",
            _prose(task.__doc__.split("\n\n")[0]) + how + where,
            _table(["Argument", "Type", "Default", "Meaning"], arguments),
            _table(["Fact", "Type", "Meaning"], list(_fact_rows(task.FACTS))),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def settings():
    def rows(params):
        return _table(["Setting", "Type", "Default", "Meaning"], [[code(k), *_describe(p)] for k, p in params.items()])

    def of(text):
        file = Path(scratch) / "flow.yaml"
        file.write_text(text + "\nsteps: [{id: a, run: 'true'}]")
        return load_flow(file).params

    with tempfile.TemporaryDirectory() as scratch:
        common = of("")
        names = sorted(path.stem for path in shipped("config", "params").glob("*.yaml"))
        sets = {name: {k: p for k, p in of(f"uses: [{name}]").items() if k not in common} for name in names}
    uses = {flow.name: yaml.safe_load(shipped("flows", f"{flow.name}.yaml").read_text())["uses"] for flow in _flows()}
    parts = [
        "# Settings",
        _MADE,
        "Give a setting in [`passgate.yaml`](flows.md#settings-files), or with `--set KEY=VALUE`. A target changes\n"
        "the defaults; `passgate flows NAME` lists a flow's settings. A *locked* setting may not change once the\n"
        "edit has opened, and a change of an *incidental* one makes no evidence stale.",
        _table(
            ["Flow", "Uses"], [[code(name), ", ".join(f"[{s}](#{s})" for s in used)] for name, used in uses.items()]
        ),
        "## Every flow",
        rows(common),
        "`passgate.yaml` also takes `target`, `flows` and [`needs_env`](../how-to/agents.md#environment-variables).",
    ]
    for name, params in sets.items():
        parts += [f"## {name}", rows(params)]
    for flow in _flows():
        shared = common | {key: param for name in uses[flow.name] for key, param in sets[name].items()}
        if own := {key: param for key, param in flow.params.items() if shared.get(key) != param}:
            parts += [f"## Only in {flow.name}", rows(own)]
    return "\n\n".join(parts) + "\n"


PAGES = {"tasks.md": tasks, "settings.md": settings}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (FOLDER / page).write_text(make())
