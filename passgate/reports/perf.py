"""The optimisation report. It is written from the run's evidence, then read back against the checklist."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import chain, pairwise
from typing import Any

import pandas

from passgate.analysis.timings import work
from passgate.analysis.timings.units import duration
from passgate.language import clauses, sentences, t
from passgate.reports import _course, _passes, cautions, charts, checklist, contributions, figures
from passgate.reports._passes import Shares
from passgate.reports._rounds import Optimisation, accepted, what_was_compared
from passgate.reports.cautions import Caution
from passgate.reports.writer import Report
from passgate.task import NOTE, PATCH, Context, StepRun, some

_MEASURED = ("verdict", "gain", "low", "high", "speedup", "pairs", "memory_regression", "metric", "instructions")
_CLOSE = 0.1
"""Two unpaired times within this fraction may differ by noise alone."""
_MATTERS = 0.05
"""The part of the saving that other Passes may take back unremarked."""


class PerfReport(Report):
    """`beyond` gives, from a growth step's facts, the unit and size of a goal that is for more than was measured."""

    def __init__(self, context: Context, beyond: Callable[[dict[str, Any]], tuple[str, int] | None]) -> None:
        super().__init__(context)
        self.baseline: StepRun = context.args["timings"]
        self.accepted, self.rejected, self.overall = list(accepted(self)), self.not_kept(), self.done("overall")
        self.last = last = self.accepted[-1] if self.accepted else None
        self.headline = self.overall or (last.measure if last and len(self.accepted) == 1 else None)
        self.measured = self.headline.facts if self.headline else {}
        self.goal = (self.headline or self.baseline).facts["goal"]
        self.ordinary = self.done("ordinary", last.round) if last else None
        self.stages = list(self._stages())
        ends = Shares.of(self.done("profile_before", 1)), last.after if last else None
        self.profiles = [shares for shares in ends if shares]
        """Of the baseline and, if it differs, the final source."""
        self.growth = self.done("growth", last.round) if last else self.done("growth_before")
        at_target = self.done("target", last.round) if last else self.done("target_before")
        self.at_target, self.met, self.basis = at_target.facts if at_target else {}, bool(self.goal["met"]), "workload"
        if self.at_target.get("met") is not None:
            self.met, self.basis = self.at_target["met"], "real run"  # not a message
        elif larger := beyond(self.growth.facts if self.growth else {}):
            self.basis = "measured size only"  # not a message
            self.at_target = self.at_target or {"unit": larger[0], "target": larger[1]}

    def finish(self, size: int | None) -> dict[str, Any]:
        facts = self._facts()
        facts |= cautions.facts(self.language, chain(cautions.of_steps(self.context), self._cautions(facts)))
        contents = _passes.basics(self, size) | self._contents()
        path = self.write("perf_optimization_report.md", "perf/report", **contents, cautions=facts["cautions"])
        faults = checklist.check(path, self.language, self._evidence())
        if faults.sound:
            self.copy("report.copy_to")
        self.context.summary = self._summary(facts)
        return asdict(faults) | facts

    def _stages(self) -> Iterator[charts.Stage]:
        def stage(label: str, measure: StepRun, side: int) -> charts.Stage:
            average = measure.facts[("before", "after")[side]]
            runs = [max(1, pair[side]) / average["count"] for pair in measure.facts["times_us"]]
            return charts.Stage(label, average["mean_us"], runs)

        label, alone = t("Baseline"), self.baseline.facts["average"]
        runs = [max(1, sample["pass_us"]) / alone["count"] for sample in self.baseline.facts["samples"]]
        yield stage(label, self.headline, 0) if self.headline else charts.Stage(label, alone["mean_us"], runs)
        yield from (stage(t("Round {}", each.round), each.measure, 1) for each in self.accepted)
        if self.overall:
            yield stage(t("Final"), self.overall, 1)

    def _contents(self) -> dict[str, Any]:
        baseline, goal, before_us, name = self.baseline, self.goal, self.stages[0].mean_us, self.baseline.facts["pass"]
        environment, ending, first_growth = (
            self.done("environment"),
            self.context.args["loop"],
            self.done("growth_before"),
        )
        trees = [baseline.source, (self.last or baseline).source]
        measurements = [each.measure.facts for each in self.accepted]
        is_time = self.measured and not any(map(work.by_instructions, [self.measured, *measurements]))
        ratios = [1 - each["gain"] for each in measurements if is_time]
        stages = [(t("Baseline"), first_growth)]
        stages += [(t("Round {}", each.round), self.done("growth", each.round)) for each in self.accepted]
        grown = [(label, each) for label, each in stages if each and self.growth]
        real_runs = {t("Round {}", each.round): self.done("target", each.round) for each in self.accepted}
        real_runs[t("Baseline")] = self.done("target_before")
        # A gain is judged against the baseline that was measured beside the final source.
        target_us = before_us * (1 - goal["gain"]) if goal["kind"] == "gain" else goal["target_us"]
        fruitless = ending and ending.round not in [each.round for each in self.accepted]
        links = {
            "trend": self.draw(
                "trend.svg", charts.trend(name, self.stages, None if "first_gain" in goal else target_us)
            ),
            "passes": self.attach(baseline, "passes.csv"),
            "overall": self.attach(self.overall, "pairs.csv", "overall-pairs.csv"),
            "probe": fruitless and self.attach(self.done("probe"), PATCH, "probe.diff"),
            "understand": self.attach(self.done("understand", 1), NOTE, "understand.md"),
            "flamegraph": not self.last
            and self.attach(self.done("profile_before", 1), "flamegraph.svg", "baseline.svg"),
            "growth": _passes.plot(self, [(*each, name) for each in dict.fromkeys(grown[:1] + grown[-1:])], real_runs),
            "growth_before": self.attach(first_growth, "growth-points.csv", "growth-before.csv"),
            "growth_after": self.last and self.attach(self.growth, "growth-points.csv", "growth-after.csv"),
        }
        return {
            "r": self,
            "goal": goal,
            "measured": self.measured,
            "work": work,
            "headings": t(checklist.HEADINGS).split(" | "),
            "verdicts": checklist.verdicts(goal),
            "contributions": ratios and contributions.split(before_us, self.measured["after"]["mean_us"], ratios),
            "grown": [
                row | {"label": label} for label, each in grown for row in each.facts["passes"] if row["name"] == name
            ],
            "ending": ending,
            "min_gain": self.context.params["measure.min_gain"],
            "events": list(_course.events(self.context)),
            "trees": trees,
            "commits": _course.commits(self.context, environment.facts["commit"] if environment else None, trees[1]),
            "links": links,
        }

    def _evidence(self) -> checklist.Evidence:
        rounds = {each.round: _paired(each.measure) for each in self.accepted}
        shown = [*self.profiles, *(shares for each in self.accepted for shares in (each.before, each.after) if shares)]
        return checklist.Evidence(
            goal=self.goal,
            baseline=self.baseline.facts["samples"],
            rounds=rounds,
            headline=_paired(self.overall) if self.overall else rounds[self.headline.round] if self.headline else None,
            profiles={shares.name: _stacks(shares.step_run) for shares in shown},
            pictures=self.pictures,
            at_target=(self.at_target["us"], self.at_target["allowed_us"]) if self.basis == "real run" else None,
        )

    def _facts(self) -> dict[str, Any]:
        timed, measured, growth = self.baseline.facts, self.measured, self.growth.facts if self.growth else {}
        rows = [measured["rows"]["candidate"]] if measured else timed["passes"]
        warning = growth.get("own_warning", "")
        objection = growth.get("objection", t("The final source's growth was not measured."))
        if self.basis == "real run":
            warning = objection = "" if self.met else self.at_target["result"]
        return {key: measured.get(key) for key in _MEASURED} | {
            "pass": timed["pass"],
            "hidden_miss": _passes.hidden_miss((row for row in rows if row["name"] == timed["pass"]), self.goal),
            "at_resolution": measured.get("at_resolution", False),
            "target_us": None if "first_gain" in self.goal else self.goal["target_us"],
            "before_us": self.stages[0].mean_us,
            "after_us": measured.get("after", {}).get("mean_us"),
            "target_met": None if "first_gain" in self.goal else self.met,
            "target_basis": self.basis,
            "target_result": self.at_target.get("result", ""),
            "scale_verdict": growth.get("verdict"),
            "scale_warning": warning,
            "scale_objection": objection,
            "accepted_rounds": [each.round for each in self.accepted],
        }

    def _cautions(self, facts: dict[str, Any]) -> Iterator[Caution]:
        for kind in ("memory_regression", "scale_warning", "hidden_miss"):
            yield from [Caution(kind, facts[kind], "warning")] if facts[kind] else []
        yield from self._cautions_on_the_verdict() if self.measured else []
        for each in self.accepted:
            yield from _cautions_on_a_round(each)
        tests = self.context.args["tests"]
        objections = [each.objection for each in self.rejected if each.objection and each.is_rejected]
        if caught := sum(bool(tests) and each.step is tests.step for each in objections):
            yield Caution("caught", t("The unit tests stopped {:# attempt|# attempts} before any timing.", caught))
        for one, two in pairwise(self.accepted):
            then, now = one.measure.facts["after"]["mean_us"], two.measure.facts["before"]["mean_us"]
            if abs(now / then - 1) > _CLOSE:
                message = t(
                    "The same source took {0} in round {1} and {2} in round {3}. Compare only paired figures.",
                    *(duration(then), one.round, duration(now), two.round),
                )
                yield Caution("drift", message)
        rows = self.ordinary.facts["workloads"] if self.ordinary else []
        yield from (Caution("ordinary_unclear", row["result"]) for row in rows if row["verdict"] == "unclear")
        general = _passes.cautions(self.baseline.facts, self.profiles[-1] if self.profiles else None, self.growth)
        yield from (each for each in general if not (rows and each.kind == "one_workload"))

    def _cautions_on_the_verdict(self) -> Iterator[Caution]:
        before, after, runs, goal = self.measured["before"], self.measured["after"], self.stages[-1].runs_us, self.goal
        if (loop := self.context.args["loop"]) and loop.facts["met"] and not self.met:
            message = t("The last round met the target, but the final measurement did not. The final one decides.")
            yield Caution("missed_in_the_end", message, "warning")
        if self.basis == "real run":
            if abs(self.at_target["us"] / self.at_target["allowed_us"] - 1) < _CLOSE:
                message = t(
                    "The run at the target size is within {:.0%} of the time allowed, so noise may decide.", _CLOSE
                )
                yield Caution("near_target", message)
        elif goal.get("missed_before"):
            message = t(
                "The final measurement would meet the target, but the same source missed it before. That stands."
            )
            yield Caution("missed_before", message)
        elif goal["kind"] != "gain" and min(runs) <= goal["target_us"] < max(runs):
            message = t(
                "The final runs lie on both sides of the target, so another measurement could change the verdict."
            )
            yield Caution("near_target", message)
        grown = after["others_us"] - before["others_us"]
        if grown > max(_CLOSE * before["others_us"], _MATTERS * (before["total_us"] - after["total_us"])):
            message = t("The other Passes took {} more in a run, which offsets part of the gain.", duration(grown))
            yield Caution("other_passes", message)
        yield from cautions.of_measurement(self.measured)
        if not (confirmed := self.measured["clocks_confirm"]) and not work.by_instructions(self.measured):
            message = t("The process's own clocks did not confirm the saving that the log shows.")
            yield Caution("clocks", message, "note" if confirmed is None else "warning")

    def _summary(self, facts: dict[str, Any]) -> str:
        name, before, remark = facts["pass"], duration(facts["before_us"]), ""
        result = t("no gain: {} stays at {} an execution", name, before)
        if self.measured:
            gain = figures.percent(facts["gain"])
            gain = t("at least {}", gain) if facts["at_resolution"] else gain
            gain = t("a gain of {}", gain) if facts["verdict"] == "faster" else t("an unproven gain of {}", gain)
            result = t("{0} went from {1} to {2}, {3}", name, before, duration(facts["after_us"]), gain)
        if work.by_instructions(self.measured):
            result = work.claim_in_words(name, self.measured)
        target = t("the target is met") if self.met else t("the target is missed")
        if "first_gain" in self.goal:
            target = t("no target was set")
        elif self.basis == "real run":
            remark = facts["target_result"]
        elif remark := facts["scale_warning"]:
            target = t("{} at this size", target)
        elif self.basis == "measured size only" and self.met:
            target = t("the target is met, only for the size measured")
        compared = what_was_compared(self.accepted) if self.accepted else ""
        counted = work.in_words(self.measured) if self.measured.get("instructions") else ""
        return sentences([t("{}.", clauses([result, target])), counted, remark, compared])


def _cautions_on_a_round(each: Optimisation) -> Iterator[Caution]:
    """A check that the author's own word let pass is a warning."""
    if altered := each.tests.get("changed"):
        yield Caution("altered_tests", t("Round {} altered existing tests: {}.", each.round, some(altered)), "warning")
    elif each.test_files:
        message = t("Round {} changed test files, so review those too: {}.", each.round, some(each.test_files))
        yield Caution("added_tests", message)
    if lines := each.lines.get("unreached"):
        message = t("Round {} changed lines that never ran: {}.", each.round, some(lines))
        yield Caution("unreached_lines", message, "warning")
    if runs := each.measure.facts.get("earlier_runs"):
        message = t("{:# other run|# other runs} measured round {}'s builds without proving a gain.", runs, each.round)
        yield Caution("measured_before", message, "warning")
    if each.output_verdict == "unsteady":  # if the flow has a step for the output, that decides whether to warn
        message = t("Only the unit tests vouch for round {}, since the compiler's output was not compared.", each.round)
        yield Caution("output_not_compared", message, "note" if each.output else "warning")


def _paired(measure: StepRun) -> checklist.Paired:
    assert measure.dir
    sides = pandas.read_csv(measure.dir / "pairs.csv").groupby("side")
    runs: list[Any] = [sides.get_group(side).to_dict("records") for side in ("baseline", "candidate")]
    counted = measure.facts["instructions"] if work.by_instructions(measure.facts) else None
    return checklist.Paired(runs[0], runs[1], measure.facts["confidence"], counted)


def _stacks(profile: StepRun) -> checklist.Stacks:
    assert profile.dir and profile.receipt
    library = profile.receipt.settings.get("profile.library", [])  # as it was in that round
    return checklist.Stacks(profile.dir / "folded.txt", 1e6 * profile.facts["logged_seconds"], library)
