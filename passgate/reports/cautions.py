"""What a reviewer should know besides the result. A warning makes `--strict` fail, and a note does not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from passgate.analysis.timings import work
from passgate.analysis.timings.proof import noise_left_out
from passgate.language import LANGUAGES, t
from passgate.task import Context, Fact

_LEAST_CPU_SHARE = 0.5


@dataclass(frozen=True)
class Caution:
    kind: str
    message: str
    level: Literal["warning", "note"] = "note"
    step: str | None = None


LANGUAGE = {"language": Fact("text", "The language that the report is written in.", values=LANGUAGES)}
FACTS = LANGUAGE | {
    "cautions": Fact.of(
        list[Caution],
        "What a reviewer should know besides the result.",
        kind="A stable name. The page on reports lists them.",
        message="The caution, in a sentence or two.",
        level="`--strict` fails on a warning, and not on a note.",
        step="The step that gives this warning itself.",
    ),
    "warnings": Fact.of(list[str], "The messages of those warnings that no other step gives."),
}


def of_steps(context: Context) -> Iterator[Caution]:
    """The flow's own warnings. A run's status shows only the last round's, so the report gives the earlier ones."""
    steps = context.steps[: context.steps.index(context.step_run)]
    latest = {each.step.id: each for each in steps}
    for step_run in steps:
        for warning in step_run.warnings:
            if latest[name := step_run.step.id] is step_run:
                yield Caution("step", t("`{}`: {}", name, warning.message), "warning", name)
            elif warning not in latest[name].warnings:
                message = t("`{}` in round {}: {}", name, step_run.round, warning.message)
                yield Caution("earlier_round", message, "warning")
    for warning in context.second_tries():
        message = t("`{}` passed only on a second try. {}", warning.step, warning.message)
        yield Caution("second_try", message, "warning", warning.step)


def of_measurement(measured: Mapping[str, Any]) -> Iterator[Caution]:
    if (share := measured.get("cpu_share")) is not None and share < _LEAST_CPU_SHARE:
        message = t(
            "Wall time far exceeds CPU time, which is only {:.0%} of it. The rest is sleep, I/O, locks or a busy "
            "machine. Neither a CPU profile nor a count of instructions shows that part, and it may differ elsewhere.",
            share,
        )
        yield Caution("waiting", message)
    if measured.get("waits_left_out"):
        message = t(
            "Other programs were using the machine, so the times are estimates, with the waits for a core left out. "
            "`pairs.csv` also has the logged times."
        )
        yield Caution("busy_machine", message)
    if set_aside := measured.get("set_aside"):
        yield Caution("set_aside", noise_left_out(False, set_aside))
    if work.by_instructions(measured):
        message = t("Fewer instructions can still take more time, as when they miss the cache more often.")
        yield Caution("instructions", message)


def facts(language: str, cautions: Iterable[Caution]) -> dict[str, Any]:
    ordered = sorted(cautions, key=lambda each: each.level != "warning")
    warnings = [each.message for each in ordered if each.level == "warning" and not each.step]
    return {"language": language, "cautions": list(map(asdict, ordered)), "warnings": warnings}
