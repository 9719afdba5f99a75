"""What the reports on Passes share: the workload, a profile's functions, growth, and the cautions on these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas

from passgate._util.templating import code
from passgate.analysis.timers.readers import PROCESS
from passgate.analysis.timings.ranking import PassRow
from passgate.analysis.timings.units import duration
from passgate.language import t
from passgate.reports import charts
from passgate.reports.cautions import Caution
from passgate.reports.writer import Report
from passgate.task import Settings, StepRun, some

_HOT, _WORTH_A_ROW = 5, 0.01
_ADVISED, _WORTH_ADVICE_PCT = 3, 5
_FEW_SAMPLES, _MUCH_LOGGING = 100, 0.05
_NOISY, _NOISY_AT_ONE_SIZE = 0.1, 0.15


@dataclass(frozen=True)
class Shares:
    name: str
    """What the report's marks and the checklist call it."""
    step_run: StepRun
    facts: dict[str, Any]
    by_function: dict[str, float]
    """Fractions of the Pass's samples, largest first. Overloads share a name, and so a row."""

    @classmethod
    def of(cls, step_run: StepRun | None) -> Shares | None:
        if not step_run or not step_run.dir or step_run.facts.get("stripped"):
            return None
        shares = {}
        if step_run.facts["hotspots"]:  # these are only the top twenty, and a function that was made fast has left them
            table = pandas.read_csv(step_run.dir / "hotspots.csv", dtype={"short": str}, na_filter=False)
            sums = table.groupby("short", sort=False)["share_pct"].sum().sort_values(ascending=False, kind="stable")
            shares = {str(name): round(100 * percent) / 10_000 for name, percent in sums.items()}
        return cls(f"{step_run.step.id}-{step_run.round}", step_run, step_run.facts, shares)

    @property
    def whole_us(self) -> float:
        return 1e6 * float(self.facts["seconds"] or self.facts["logged_seconds"])

    @property
    def hot(self) -> list[str]:
        return [name for name, share in self.by_function.items() if share >= _WORTH_A_ROW][:_HOT]

    @property
    def advised(self) -> list[dict[str, Any]]:
        spots = self.facts["hotspots"]
        return [*spots[:1], *(spot for spot in spots[1:_ADVISED] if spot["share_pct"] >= _WORTH_ADVICE_PCT)]

    @property
    def logs(self) -> bool:
        return bool((self.facts.get("logging") or {}).get("share", 0) >= _WORTH_A_ROW)


def basics(report: Report, size: int | None) -> dict[str, Any]:
    """For the templates parts/basics and parts/environment."""
    params, environment = report.context.params, report.done("environment")
    command = params["workload.script"] or params["workload.command"]
    words = [
        *([command.strip().replace("\n", " ↵ ")] if isinstance(command, str) else command),
        *params["workload.args"],
    ]
    return {
        "timed": report.context.args["timings"].facts,
        "workload": {
            "script": report.near(" ".join(map(str, words))),
            "size": size,
            "timed": _timed(report.context.params),
        },
        "machine": environment and environment.facts,
    }


def hidden_miss(rows: Iterable[Mapping[str, Any]], goal: Mapping[str, Any]) -> str:
    """A warning that a mean meets its target while one function misses its own; empty if none does."""
    found = [
        t("{} took {} on {}, which may take {}", row.name, duration(row.worst_us), row.worst_function, duration(target))
        for row in (PassRow(**each) for each in rows)
        if goal["kind"] == "ops" and row.hides_a_miss and (target := row.worst_target_us) is not None
    ]
    return t("The mean hides a function's miss: {}.", some(found, 3)) if found else ""


def cautions(timed: Mapping[str, Any], profile: Shares | None, growth: StepRun | None) -> Iterator[Caution]:
    if profile and (share := (profile.facts.get("logging") or {}).get("share", 0)) >= _MUCH_LOGGING:
        message = t("Logging is {:.0%} of the Pass's samples. A user who has the log off does not pay for it.", share)
        yield Caution("logging", message)
    if profile and 0 < (samples := profile.facts["samples"]) < _FEW_SAMPLES:
        message = t("The last profile has only {:# sample|# samples} in the Pass, so its shares are rough.", samples)
        yield Caution("few_samples", message)
    if (noise := timed["noise"] or 0) > _NOISY:
        yield Caution("noise", t("The machine was noisy: runs of the same build varied by about {:.0%}.", noise))
    if growth and (noise := growth.facts.get("noise", 0)) > _NOISY_AT_ONE_SIZE:
        message = t(
            "The machine was noisy: runs of one size varied by about {:.0%}, which widens the intervals.", noise
        )
        yield Caution("growth_noise", message)
    yield from (Caution("log", t("The log reader notes: {}", caveat)) for caveat in timed["caveats"])
    yield Caution("one_workload", t("The figures are for one workload on one machine."))


def plot(
    report: Report, series: Sequence[tuple[str, StepRun, str]], at_target: Mapping[str, StepRun | None] | None = None
) -> str | None:
    """Each series is a label, a growth step and a Pass. They share the last one's target.

    `at_target` has, by label, the step that made a real run there.
    """
    facts = series[-1][1].facts if series else {}
    curves = [
        charts.Curve(label, **each.facts["plots"][name], **_real_run((at_target or {}).get(label), facts["unit"]))
        for label, each, name in series
        if name in each.facts["plots"] and (each.facts["unit"], each.facts["time"]) == (facts["unit"], facts["time"])
    ]
    if not curves:
        return None
    title = t("Time in a run (a dot for each run; log scales)")
    if by_function := facts["time"] == "us":
        title = t("Time of an execution on the largest function (a dot for each run; log scales)")
    target = charts.Target(facts["target"], facts["allowed_us"], by_function) if facts["target"] else None
    axis = t("Ops") if facts["unit"] == "ops" else t("Workload size")
    return report.draw("growth.svg", charts.growth(curves, title, axis, target))


def _real_run(step_run: StepRun | None, unit: str) -> dict[str, Any]:
    facts = step_run.facts if step_run else {}
    if facts.get("met") is None or facts["unit"] != unit:
        return {}
    point = facts["reached"] or facts["target"], facts["us"]
    return {"real": point, "real_was_stopped": facts["run"]["ending"] != "complete"}


def _timed(params: Settings) -> str:
    """What the Pass's name stands for in the times, where that is more than a function of the same name."""
    if params["timings.reader"] == PROCESS:
        return t("The times are those of the whole process.")
    function = params["timings.function"]
    return t("The times are those of {}.", code(function)) if function and function != params["pass"] else ""
