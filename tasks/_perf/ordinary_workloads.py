"""The workloads that must not get slower: the main one with another script, other arguments or another size."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from passgate.language import t
from passgate.task import Context, Settings, Setup, SetupCheck

from .invoking import Job, templates_of

KEYS = ("ordinary.scripts", "ordinary.args", "ordinary.sizes")
_MOST = 50


@dataclass(frozen=True)
class Ordinary:
    name: str
    job: Job


def ordinary_workloads(context: Context) -> Iterator[Ordinary]:
    """Every combination of what is listed."""
    params = context.params
    for script, line, size in (
        product(*(params[key] or [None] for key in KEYS)) if any(params[key] for key in KEYS) else ()
    ):
        words = " ".join(
            filter(None, [script and (Path(script).name if Path(script).is_absolute() else script), line])
        ).replace("`", "'")
        name = (
            t("{} at size {}", f"`{words}`", size) if words and size else t("size {}", size) if size else f"`{words}`"
        )
        args = None if line is None else tuple(_words(line))
        yield Ordinary(
            name if words or size else t("no arguments"),
            Job(script=script and context.input(script), size=size, args=args),
        )


def _words(line: str) -> list[str]:
    return shlex.split(re.sub(r"\{\{\s*([\w.]+)\s*\}\}", r"{{\1}}", line))  # {{ size }} is one word


def check_ordinary(setup: Setup) -> Iterator[SetupCheck]:
    return map(setup.error, _errors(setup.params))


def _errors(params: Settings) -> Iterator[str]:
    """Otherwise the main workload would be run under another name."""
    command = params["workload.command"]
    templates = templates_of(params) + str(params["ordinary.args"])
    for key, name in zip(KEYS, ("script", "args", "size"), strict=True):
        is_told = Setup.mentions(templates, name) or (name == "args" and isinstance(command, str))
        if params[key] and not is_told:
            yield t(
                "{} is set, but not used. Put {} in {}, or remove it.", key, f'"{{{{ {name} }}}}"', "workload.command"
            )
    for line in params["ordinary.args"]:
        try:
            _words(line)
        except ValueError:
            yield t("'{}' in ordinary.args has a quotation that does not end.", line)
    if (count := len(list(product(*(params[key][: _MOST + 1] or [None] for key in KEYS))))) > _MOST:
        yield t("The ordinary settings combine to {} workloads or more, and the limit is {}. List fewer.", count, _MOST)
