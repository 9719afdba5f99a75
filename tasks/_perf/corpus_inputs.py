"""The inputs of the corpus: the user's files, generated ones, and mutations of those."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from passgate.analysis.outputs.mutations import enlarge, lengthen, mutate
from passgate.errors import InputError
from passgate.language import t
from passgate.task import LOG, Context, Setup, StepRun, matcher

from .invoking import Job, invocation, names_for
from .witnesses import Input, of_workload
from .workload_sizes import working_size

MOST_FILES = 20_000
_MOST_GROWTH = 3
_MOST_PARENTS = 60
_SHARE_ENLARGED = 0.25


def setting_for_files(context: Context) -> str:
    return "corpus.command" if context.params["corpus.command"] else "workload.command"


def takes(context: Context, setting: str, name: str) -> bool:
    command = context.params[setting]
    with_args = isinstance(command, str) or Setup.mentions(str(command), "args")
    return Setup.mentions(str([command, context.params["workload.args"] * with_args]), name)


def small_sizes(context: Context, setting: str) -> list[int | None]:
    size = working_size(context.params)
    if not size or not takes(context, setting, "size"):
        return [None]
    return [*sorted({each for each in (1, 2, 3, size // 100, size // 30, size // 10) if 0 < each < size} or {size})]


def own(context: Context) -> Iterator[Input]:
    """The workload at smaller sizes. With no size it comes as it is, for its mutations to start from."""
    for size in small_sizes(context, "workload.command"):
        workload = of_workload(context, size)
        if size or (workload.path and takes(context, "workload.command", "script")):
            yield workload


def files(context: Context, base: str | None) -> Iterator[Input]:
    """Those that the edit has changed or deleted come as they were on the base, too."""
    globs, source, setting = context.params["corpus.files"], context.repository, setting_for_files(context)
    if not globs or not context.tree:
        return
    size, is_input = small_sizes(context, setting)[:3][-1], matcher(globs).search
    names = set(filter(is_input, source.files(context.tree)))
    for pattern in globs:  # ignored files, and those outside the repository
        found = glob.glob(os.path.expanduser(pattern), root_dir=source.root, recursive=True)  # noqa: PTH111, PTH207
        names.update(os.path.normpath(name) for name in found if (source.root / name).is_file())
    if len(names) > MOST_FILES:
        raise InputError(t("corpus.files names {:,} files; the limit is {:,}. Narrow it.", len(names), MOST_FILES))
    for name in sorted(names):
        if (context.cwd / name).is_file() or (source.root / name).is_file():
            yield Input(name, setting, size, context.input(name), name=Path(name).name)
    for name in filter(is_input, source.changed(base, context.tree)):
        if (content := source.read(base, name)) is not None:
            yield Input(t("{} as it was on the base", name), setting, size, content=content, name=Path(name).name)


def generated(context: Context, build: StepRun, seed: int, folder: Path) -> Input:
    command, setting = context.params["corpus.generate"], setting_for_files(context)
    sizes = small_sizes(context, setting)
    size = sizes[seed % len(sizes[:3])]
    folder.mkdir(parents=True, exist_ok=True)
    argv, env = invocation(context, command, names_for(context, build, Job(size=size), folder) | {"seed": seed})
    printed, log = folder / "generated", folder / LOG
    printed.unlink(missing_ok=True)
    outcome = context.execute(argv, env=env, log=log, stdout=printed, limit=context.params["workload.timeout"])
    if not outcome.ok:
        raise context.failure(t("corpus.generate, with the seed {},", seed), outcome, log)
    like = [context.params["workload.script"] or "", *context.params["corpus.files"]]
    suffix = next((Path(name).suffix for name in like if Path(name).suffix[1:].isalnum()), "")
    origin = t("what corpus.generate prints for the seed {}", seed)
    return Input(origin, setting, size, content=printed.read_bytes(), name=f"input{suffix}")


class Mutator:
    """The same parents give the same mutations, so the baseline's results serve every candidate."""

    def __init__(self, context: Context) -> None:
        self._context, self._coin = context, Random(0)
        self._first: list[tuple[Input, str]] = []
        self._later: list[tuple[Input, str]] = []
        self._labels: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._first)

    def add(self, parent: Input) -> None:
        """A mutation that is taken as a parent lets changes add up."""
        text = parent.text if takes(self._context, parent.setting, "script") else None
        if text and parent.is_mutation:
            if len(text) < _MOST_GROWTH * max(len(each) for _, each in self._first):
                self._later = [*self._later[-_MOST_PARENTS:], (parent, text)]
        elif text and parent.label not in self._labels:
            self._labels.add(parent.label)
            self._first.append((parent, text))

    def next(self) -> tuple[Input, Input]:
        """A parent, and a mutation of it."""
        coin = self._coin
        enlarges = coin.random() < _SHARE_ENLARGED
        parents = self._later if self._later and coin.random() < (0.3 if enlarges else 0.9) else self._first
        # The shorter of two, since small inputs are quick, and a change to one is more likely to matter.
        parent, text = min(coin.choices(parents, k=2), key=lambda each: len(each[1]))
        donors = [each for other, each in self._first if Path(other.name).suffix == Path(parent.name).suffix]
        sizes = small_sizes(self._context, parent.setting)
        origin = parent.origin if parent.is_mutation else t("a mutation of {}", parent.origin)
        mutation = parent.with_text(enlarge(text, coin) if enlarges else mutate(text, donors, coin))
        size = sizes[0] if enlarges else coin.choice(sizes[:3])
        return parent, replace(mutation, origin=origin, size=size, is_mutation=True)

    def beyond(self, limit: int, seed: int) -> Input:
        """An input with more values than that. It takes nothing from `next`, whose mutations stay the same."""
        coin = Random(seed)
        parent, text = coin.choice(self._first)
        origin = t("a mutation of {} with more than {:,} values", parent.origin, limit)
        mutation = parent.with_text(lengthen(text, limit + limit // 8, coin))
        return replace(mutation, origin=origin, size=small_sizes(self._context, parent.setting)[0], is_mutation=True)
