"""Run a kernel and its golden, compare their checkpoints, and say which operations are still suspect."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from passgate import task
from passgate.analysis.checkpoints.changes import changes
from passgate.analysis.checkpoints.model import NO_DUMP, Checkpoints
from passgate.analysis.checkpoints.operations import Operation, Span, find_span
from passgate.analysis.checkpoints.pairing import compare_checkpoints
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.verdicts import plain
from passgate.errors import InputError
from passgate.language import sentences, t
from passgate.reports.quoting import span as code_span
from passgate.task import Context, Fact, Outcome, Param, Setup, SetupCheck, StepRun, cell, render

from . import _judging

ARGUMENTS = {"baseline": Param("step", help="The step whose checkpoints these must keep.")}
FACTS = {
    **_judging.FACTS,
    "reasons": Fact.of(list[str], "The reasons for the verdict."),
    "first": Fact("text", "The first checkpoint that does not match.", nullable=True),
    "last_good": Fact("text", "The last that matches before it.", nullable=True),
    "iteration": Fact("int", "The iteration in which it first differs.", nullable=True),
    "zero_inputs": Fact("bool", "Whether the inputs were all zero, which proves nothing."),
    "ignored": Fact.of(list[str], "The files that were not read."),
    "no_dump": Fact.of(list[str], "The goldens that have no dump."),
    "operations": Fact.of(
        list[Operation],
        "The operations that are still suspect.",
        file="Its file.",
        line="Its line.",
        column="Its column.",
        code="Its source text.",
        opaque="Whether it is a call that may hold many operations.",
    ),
    "count": Fact("int", "How many operations are suspect; none if they cannot be counted.", nullable=True),
    "single": Fact("bool", "Whether one operation is left."),
    "base_line": Fact("int", "Its line without the added checkpoints.", nullable=True),
    "opaque": Fact("bool", "Whether a suspect call may hold many operations."),
    "unknown": Fact("text", "Why the operations cannot be counted; else empty."),
    "lost": Fact.of(list[str], "With `baseline`: its checkpoints that are no longer compared."),
    "changed_goldens": Fact.of(list[str], "With `baseline`: those whose golden has changed."),
    "loosened": Fact.of(list[str], "With `baseline`: those that match only by a looser limit."),
    "flipped": Fact.of(list[str], "With `baseline`: those whose result has changed."),
    "corrected": Fact.of(list[str], "With `baseline`: earlier rounds' checkpoints that were changed."),
    "narrowed": Fact("bool", "With `baseline`: whether fewer operations are suspect than before."),
}
RESULT = "checkpoints.json"
_LISTED = 40


def check(setup: Setup) -> Iterator[SetupCheck]:
    for key in ("precision.kernel", "precision.golden"):
        yield from setup.command(key, "dumps", "goldens")
    yield from _judging.mistakes(setup, "precision.tolerances", Tolerances)


def run(context: Context) -> dict[str, Any]:
    result = _compare(context)
    baseline: StepRun | None = context.args["baseline"]
    span, base_line = Span([]), None
    if result.first and not result.zero_inputs:
        sources = _sources(context, result.first)
        span = find_span(sources, result, context.params["precision.function"])
        if span.single and baseline and context.step_run.step.with_probe:
            base_line = _line_in_base(context, baseline, span.operations[0], sources)
    whole, described = plain(result), _describe(span, base_line)
    task.save_result(context.out / RESULT, whole)
    _write_page(context, whole, span, described)
    facts = {key: value for key, value in whole.items() if key != "tensors"} | {
        "no_dump": [row.name for row in result.tensors if row.status == NO_DUMP][:_LISTED],
        "operations": plain(span.operations[:_LISTED]),
        "count": None if span.unknown else len(span.operations),
        "single": span.single,
        "base_line": base_line,
        "opaque": any(operation.opaque for operation in span.operations),
        "unknown": span.unknown,
    }
    context.summary = sentences([result.summary, described])
    return facts | (_against_earlier(context, baseline, whole["tensors"], facts) if baseline else {})


def read_result(step_run: StepRun) -> dict[str, Any]:
    assert step_run.dir
    return task.load_result(step_run.dir / RESULT)


def _compare(context: Context) -> Checkpoints:
    dumps, goldens = context.out / "dumps", context.out / "golden"
    context.bulk += [dumps.name, goldens.name]
    dumps.mkdir()
    goldens.mkdir()

    def execute(key: str, pypto_output: str) -> Outcome:
        command, folders = context.params[key], {"dumps": str(dumps), "goldens": str(goldens)}
        env = context.variables(command, (), **folders) | {"TILE_FWK_OUTPUT_DIR": pypto_output}
        return context.execute(context.argv(command, **folders), env=env)

    if context.params["precision.golden"] and not (outcome := execute("precision.golden", str(goldens))).ok:
        raise context.failure(t("The golden's command"), outcome)
    outcome = execute("precision.kernel", str(dumps))
    failure = None if outcome.ok else context.failure(t("The kernel's command"), outcome)
    if failure and outcome.ending != "finished":
        raise failure
    try:
        result = compare_checkpoints(goldens, dumps, context.params["precision.tolerances"], one_run=True)
    except InputError as error:
        raise failure or error from None
    if failure and result.verdict in ("pass", "warning"):
        raise context.failure(t("The checkpoints match, but the kernel's command"), outcome)
    # A test fails because of the very mismatch that is being looked for. One that broke off has left dumps out.
    ran_through = result.first and not any(row.lacks_dumps for row in result.tensors)
    if failure and not ran_through and not (dumps / RESULT).exists():
        raise failure
    return result


def _sources(context: Context, first: str) -> dict[str, bytes]:
    if name := context.params["precision.source"]:
        if not (path := context.input(name)).is_file():
            raise InputError(t("precision.source names {}, which is no file. Name the kernel's Python file.", name))
        return {name: path.read_bytes()}
    names = context.repository.files(context.step_run.source)
    files = (name for name in names if name.endswith(".py") and (context.cwd / name).is_file())
    stem = first.rstrip("_0123456789") or first  # the source has loop_$i for loop_2
    return {name: text for name in files if stem.encode() in (text := (context.cwd / name).read_bytes())}


def _line_in_base(context: Context, baseline: StepRun, operation: Operation, sources: dict[str, bytes]) -> int | None:
    """Where it will stand once the added checkpoints are set aside."""
    if (base := context.repository.read(baseline.source, operation.file)) is None:
        return None
    blocks = SequenceMatcher(None, base.splitlines(), sources[operation.file].splitlines()).get_matching_blocks()
    return next((operation.line - new + old for old, new, size in blocks if new < operation.line <= new + size), None)


def _describe(span: Span, base_line: int | None) -> str:
    if span.unknown or not span.operations:
        return span.unknown and sentences([t("The operations cannot be counted."), span.unknown])
    first, last, count = span.operations[0], span.operations[-1], len(span.operations)
    place = f"{first.file}:{first.line}"
    if count > 1:
        return t("{} operations are suspect, from {} to line {}.", count, place, last.line)
    if base_line not in (None, first.line):
        place = t("{} (line {} without the added checkpoints)", place, base_line)
    if span.single:
        return t("One operation is left: `{}` at {}.", first.code, place)
    return t("One call is left, which may hold many operations: `{}` at {}.", first.code, place)


def _write_page(context: Context, result: dict[str, Any], span: Span, described: str) -> None:
    """What `next` points to while the run waits for checkpoints."""
    suspects = [f"- {cell(each.file)}:{each.line} {code_span(each.code)}" for each in span.operations[:_LISTED]]
    parts = [render("findings/checkpoints.md.j2", result=result).strip(), cell(described)]
    advice = result["advice"][1:] if span.single else result["advice"]  # the first is to add a checkpoint
    parts += ["\n".join(suspects), *map(cell, advice)]
    (context.out / "checkpoints.md").write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")


def _against_earlier(
    context: Context, baseline: StepRun, rows: list[dict[str, Any]], facts: dict[str, Any]
) -> dict[str, Any]:
    """The base's checkpoints must be kept. An added one may be corrected, which undoes the rounds that rested on it."""
    found = {key: names[:_LISTED] for key, names in changes(read_result(baseline)["tensors"], rows).items()}
    before = baseline
    corrected: set[str] = set()
    for step_run in reversed(context.steps[: context.steps.index(context.step_run)]):
        if step_run.step.id == context.step_run.step.id and step_run.state == "done":
            if not (changed := set().union(*changes(read_result(step_run)["tensors"], rows).values())):
                before = step_run
                break
            corrected = corrected or changed
    return found | {"corrected": sorted(corrected)[:_LISTED], "narrowed": _is_narrower(before.facts, facts)}


def _is_narrower(before: dict[str, Any], after: dict[str, Any]) -> bool:
    """By the count of operations. Where there is none to trust, one end of the span must at least have moved."""
    if before["count"] and after["count"] and not before["opaque"]:
        return bool(after["count"] < before["count"])
    fewer = bool(before["count"] and after["count"] and after["count"] < before["count"])
    moved = any(before[end] != after[end] for end in ("first", "last_good"))
    return fewer or moved or (after["single"] and not before["single"])
