"""A difference, as it is handed to the user: the smallest input that shows it, and a script that repeats it."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from passgate.analysis.outputs.mutations import text_to_change
from passgate.analysis.outputs.shrinking import shrink
from passgate.language import said, sentences, t
from passgate.task import LOG, Context, Fact, digest_of, from_root

from .invoking import Compiled, Job, repeating
from .oracles import DIFFERENCES, Comparison, Oracle, patience, size_of, stated_reason
from .workload_sizes import working_size

FOLDER = "difference"
DIFFERENCE = Fact(
    "record",
    "The first input on which the candidate does not do what the baseline does; none if there is none.",
    nullable=True,
    fields={
        "kind": Fact("text", "What differs.", values=DIFFERENCES),
        "excusable": Fact("bool", "Whether a reason in the edit's note would answer it. `try` has no note."),
        "what": Fact("text", "That, in a sentence."),
        "origin": Fact("text", "Where the input came from."),
        "input": Fact("text", "The smallest input that shows it, within the step's folder.", nullable=True),
        "size": Fact("int", "The size to compile it at.", nullable=True),
        "setting": Fact("text", "The setting whose command compiles it."),
        "message": Fact("text", "All that, with the command that repeats it."),
    },
)
_SHRINK_SECONDS = 30
_MOST_KEPT_BYTES = 4 << 20


@dataclass(frozen=True)
class Input:
    origin: str
    """For people: a path, or how it was made."""
    setting: str
    size: int | None = None
    path: Path | None = None
    """Where it lies, if it is a file of the user's. None and no content stand for a command that takes no script."""
    content: bytes | None = None
    name: str = ""
    is_mutation: bool = False

    @property
    def label(self) -> str:
        """Its origin, the same in every language."""
        return said(self.origin, "en")

    @property
    def data(self) -> bytes:
        return self.content if self.content is not None else self.path.read_bytes() if self.path else b""

    def key(self, context: Context) -> str:
        content = self.content.hex() if self.content is not None else None
        return digest_of([self.setting, self.size, content, self.path and context.repository.digests.path(self.path)])

    @property
    def text(self) -> str | None:
        """None if it must not be changed."""
        is_file = self.content is not None or (self.path and self.path.is_file())
        return text_to_change(self.name, self.data) if is_file else None

    def with_text(self, text: str) -> Input:
        return replace(self, path=None, content=text.encode(errors="surrogateescape"))

    def job(self, folder: Path) -> Job:
        """Made inputs are written into the folder, always under one name, which the compiler may put in its output."""
        if self.content is None:
            return Job(self.setting, self.path, self.size)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.name).write_bytes(self.content)
        return Job(self.setting, folder / self.name, self.size)


def of_workload(context: Context, size: int | None = None) -> Input:
    name = context.params["workload.script"]
    path = context.input(name) if name else None
    size = size or working_size(context.params)
    return Input(t("the workload"), "workload.command", size, path, name=path.name if path else "")


def difference_in(
    oracle: Oracle, theirs: Compiled, size: int | None, known: dict[str, str] | None = None
) -> str | None:
    """For a timed run with unexpected output. Every run counts, since a fault may show only sometimes."""
    context = oracle.context
    if not stated_reason(context, in_any_round=True):
        workload = of_workload(context, size)
        comparison = oracle.compare(workload.job(oracle.folder), theirs, digest_of(known) if known else None)
        if comparison.differs:
            return str(hand_over(oracle, workload, comparison, theirs)["message"])
    theirs.discard_output()
    return None


def hand_over(oracle: Oracle, found: Input, comparison: Comparison, theirs: Compiled) -> dict[str, Any]:
    context = oracle.context
    context.checkpoint(_key(oracle), _described(context, found, comparison, comparison.what))
    context.progress.say(t("{} Looking for the smallest input that shows a difference.", comparison.what))
    if (smaller := _smallest(oracle, found, comparison)) != found:
        job = smaller.job(oracle.folder / "inputs")
        again = oracle.compile("candidate", job, theirs.outcome.limit)
        if (confirmed := oracle.compare(job, again)).differs:
            found, comparison, theirs = smaller, confirmed, again

    folder = context.out / FOLDER
    folder.mkdir()
    is_small = found.content is not None or (found.path and found.path.is_file() and len(found.data) < _MOST_KEPT_BYTES)
    kept = replace(found, content=found.data).job(folder) if is_small else None
    (folder / "repeat.sh").write_text(repeating(context, oracle.builds, kept or found.job(folder)), "utf-8")
    for side, compiled in (("baseline", comparison.baseline), ("candidate", theirs)):
        if compiled and size_of(compiled.folder) < _MOST_KEPT_BYTES:
            shutil.copytree(compiled.written.folder, folder / side, symlinks=True)
            shutil.copyfile(compiled.folder / LOG, folder / f"{side}.log")

    where = from_root(folder, context.repository.root)
    shown = t("The smallest input that shows it is {}/{}. Keep it as a test.", where, found.name) if kept else ""
    shutil.rmtree(oracle.folder)  # outputs are not masked there
    details = sentences([comparison.what, shown, t("To repeat it: sh {}/repeat.sh", where)])
    return _described(context, found, comparison, details) | {"input": f"{FOLDER}/{found.name}" if kept else None}


def _described(context: Context, found: Input, comparison: Comparison, details: str) -> dict[str, Any]:
    at_size = t(", at size {}", found.size) if found.size else ""
    return {
        "kind": comparison.verdict,
        "excusable": comparison.verdict == "output" and context.is_evidence,
        "what": comparison.what,
        "origin": found.origin,
        "input": None,
        "size": found.size,
        "setting": found.setting,
        "message": t("The candidate differs from the baseline on {}{}. {}", found.origin, at_size, details),
    }


def _key(oracle: Oracle) -> str:
    return digest_of(["difference", [build.facts["digest"] for build in oracle.builds.values()]])


def interrupted(oracle: Oracle) -> dict[str, Any] | None:
    """A difference of these builds that was seen, and whose step was interrupted before it could say so."""
    context = oracle.context
    ended = max((each.seq for each in context.own_receipts() if each.outcome == "done"), default=0)
    found = next(iter(context.checkpoints(_key(oracle), after=ended)), None)
    return None if not found or not context.is_evidence or (found["excusable"] and stated_reason(context)) else found


def _smallest(oracle: Oracle, found: Input, comparison: Comparison) -> Input:
    assert comparison.baseline
    context, status = oracle.context, comparison.baseline.status
    deadline = time.monotonic() + (_SHRINK_SECONDS if context.is_evidence else _SHRINK_SECONDS / 3)
    limit = patience(comparison.baseline.outcome.seconds, context.params["workload.timeout"])

    def may_go_on() -> bool:
        return time.monotonic() < deadline

    def shows(smaller: Input) -> bool:
        job = smaller.job(oracle.folder / "inputs")
        runs = [ours := oracle.compile("baseline", job, limit)]
        if differs := ours.status == status:
            runs.append(theirs := oracle.compile("candidate", job, max(1.0, 20 * ours.outcome.seconds)))
            differs = theirs.status != status or (
                comparison.verdict == "output"
                and ours.written.digests(oracle.varying) != theirs.written.digests(oracle.varying)
                and not oracle.judges_equivalent(ours, theirs)
            )
        for each in runs:
            each.discard()
        return differs

    sizes = (size for power in range(40) if (size := 1 << power) < (found.size or 0) and may_go_on())
    found = next((smaller for size in sizes if shows(smaller := replace(found, size=size))), found)
    if (text := found.text) and (fewer := shrink(text, lambda each: shows(found.with_text(each)), may_go_on)) != text:
        return found.with_text(fewer)
    return found


def earlier_witnesses(context: Context) -> Iterator[Input]:
    """The inputs that have caught a candidate of this Pass, in any run of the repository, latest first."""
    for run, receipt in context.all_receipts():
        found = receipt.facts.get("difference") if not receipt.repeats else None
        if not isinstance(found, dict) or not found.get("input") or not context.params[found["setting"]]:
            continue
        path = run.folder / str(receipt.dir) / found["input"]
        if path.is_file() and receipt.settings.get(found["setting"]) == context.params[found["setting"]]:
            origin = t("an input that has caught an earlier candidate")
            yield Input(origin, found["setting"], found["size"], content=path.read_bytes(), name=path.name)
