"""Write the optimisation report from the run's evidence, then read it back against the checklist."""

from __future__ import annotations

import csv
from dataclasses import asdict, replace
from typing import Any

from passgate.analysis.stats.growth import Verdict
from passgate.analysis.timings.units import duration
from passgate.reports import charts, checklist, contributions, figures
from passgate.task import PATCH, Context, Fact, StepRun

from . import _report_checks, _report_history, _report_scale, measure
from ._perf.timing_facts import PASS
from ._report_copy import copy_report
from ._report_page import Page
from ._report_profiles import Shares
from ._report_rounds import Optimisation, accepted
from ._report_scale import Basis, GoalStatus
from .growth import POINTS
from .profile import FLAMEGRAPH, FOLDED

FACTS = {
    "missing_sections": Fact.of(list[str], "The sections that the report lacks."),
    "wrong_figures": Fact.of(list[str], "Its figures that are wrong."),
    "missing_pictures": Fact.of(list[str], "Its links to files that are not there."),
    "unprofiled_functions": Fact.of(list[str], "Its shares that no profile holds."),
    "contributions_add_up": Fact("bool", "Whether the rounds' gains add up to the total."),
    "pass": PASS,
    "hidden_miss": Fact("text", "The functions that miss their target while the mean meets it; else empty."),
    "at_resolution": Fact("bool", "Whether the final source is too quick for the log to show."),
    "target_met": Fact("bool", "Whether the final source meets the target."),
    "target_basis": Fact.of(Basis, "Whether that is from a real run at the target size, or for a smaller size only."),
    "target_result": Fact("text", "The run at the target size, or why there is none, in a sentence; else empty."),
    "target_us": Fact("float", "The time allowed for one execution.", nullable=True),
    "before_us": Fact("float", "The baseline's time for one execution."),
    "after_us": Fact("float", "The final source's; none without a gain.", nullable=True),
    **{
        name: replace(measure.FACTS[name], nullable=True)
        for name in ("verdict", "gain", "low", "high", "speedup", "pairs", "memory_regression")
    },
    "scale_verdict": Fact.of(Verdict | None, "The final source's projection against the target."),
    "scale_warning": Fact("text", "A sentence, if the real run (or else the projection) may miss; else empty."),
    "scale_objection": Fact("text", "Why scale.gate stays shut; else empty."),
    "accepted_rounds": Fact.of(list[int], "The rounds whose edit was accepted."),
}

REPORT = "perf_optimization_report.md"


def run(context: Context) -> dict[str, Any]:
    page = Page(context)
    baseline = page.done("baseline")
    assert baseline
    optimisations = list(accepted(page))
    headline = page.done("overall") or (optimisations[0].measure if len(optimisations) == 1 else None)
    ends = _first_and_last_profile(page, optimisations)
    contents, growth = _contents(page, baseline, optimisations, headline), _growth(page, optimisations)
    contents["links"] |= growth.pop("links")
    at_target = page.done("target", optimisations[-1].round) if optimisations else page.done("target-baseline")
    standing = GoalStatus.of(page, baseline, contents["goal"]["met"], growth["growth"] or {}, at_target)
    verdicts = checklist.VERDICTS[page.language]
    contents["checks"] = checks = [_report_checks.Checks.of(page, each) for each in optimisations]
    report = page.write(REPORT, "perf/report", **contents, **growth, ends=ends, standing=standing, verdicts=verdicts)
    evidence = _evidence(page, baseline, optimisations, headline, ends)
    if standing.basis == "real run":
        evidence = replace(evidence, at_target=(standing.facts["us"], standing.facts["allowed_us"]))
    findings = checklist.check(report, page.language, evidence)
    if findings.sound:
        copy_report(context)
    facts = _headline_facts(baseline, headline) | _scale_facts(growth["growth"], standing)
    context.summary = _summary(facts).removesuffix(".") + "." * bool(checks) + _report_checks.summary(checks)
    return asdict(findings) | facts | {"accepted_rounds": [each.round for each in optimisations]}


def _growth(page: Page, optimisations: list[Optimisation]) -> dict[str, Any]:
    """`growth` speaks for the final source, and is None if that one's was not measured."""
    stages = [(page.t("Baseline", "基线"), page.done("growth-baseline"))]
    stages += [(page.t("Round {}", "第 {} 轮", each.round), page.done("growth", each.round)) for each in optimisations]
    first, final = stages[0][1], stages[-1][1]
    measured = [(label, step_run) for label, step_run in stages if step_run] if final else []
    ends = dict.fromkeys(measured[:1] + measured[-1:])
    return {
        "growth": final and final.facts,
        "grown": _report_scale.rows_of(measured),
        "links": {
            "growth": _report_scale.plot(page, [(label, step_run, step_run.facts["pass"]) for label, step_run in ends]),
            "growth_before": page.attach(first, POINTS, "growth-before.csv"),
            "growth_after": page.attach(final if optimisations else None, POINTS, "growth-after.csv"),
        },
    }


def _scale_facts(growth: dict[str, Any] | None, standing: GoalStatus) -> dict[str, Any]:
    facts = {
        "target_met": standing.met,
        "target_basis": standing.basis,
        "target_result": standing.facts.get("result", ""),
        "scale_verdict": growth and growth["verdict"],
    }
    if standing.basis == "real run":
        return facts | dict.fromkeys(
            ("scale_warning", "scale_objection"), "" if standing.met else facts["target_result"]
        )
    return facts | {
        "scale_warning": growth["own_warning"] if growth else "",
        "scale_objection": growth["objection"] if growth else "The final source's growth was not measured.",
    }


def _first_and_last_profile(page: Page, optimisations: list[Optimisation]) -> list[Shares]:
    """Of the baseline and, if it differs, the final source."""
    first = page.done("profile-release", 1)
    last = optimisations[-1].after if optimisations else None
    return [shares for shares in (first and Shares.of(first), last) if shares]


def _contents(
    page: Page, baseline: StepRun, optimisations: list[Optimisation], headline: StepRun | None
) -> dict[str, Any]:
    context, overall, environment = page.context, page.done("overall"), page.done("environment")
    measured = headline.facts if headline else None
    goal = (measured or baseline.facts)["goal"]
    stages = _stages(page, baseline, optimisations, headline)
    final = optimisations[-1].edit.receipt.source if optimisations and optimisations[-1].edit.receipt else None
    ending = page.step_run("iterate")
    fruitless = ending and ending.round not in [each.round for each in optimisations]
    ratios = [1 - each.measure.facts["gain"] for each in optimisations]
    return {
        "headings": checklist.HEADINGS[page.language],
        "baseline": baseline,
        "goal": goal,
        "measured": measured,
        "overall": overall,
        "optimisations": optimisations,
        "contributions": contributions.split(stages[0].mean_us, measured["after"]["mean_us"], ratios)
        if measured and ratios
        else [],
        "stages": stages,
        "ending": ending,
        "done": page.done,
        "step_runs": context.steps,
        "min_gain": context.params["measure.min_gain"],
        "rejected": list(_report_history.rejected(page, optimisations)),
        "second_tries": list(context.second_tries()),
        "events": list(_report_history.events(page)),
        "trees": [baseline.source, final or baseline.source],
        "commits": _report_history.commits(
            page, environment.facts["commit"] if environment else None, final or baseline.source
        ),
        "run_folder": page.near(context.history.folder),
        "links": {
            "trend": page.draw("trend.svg", _trend(page, baseline.facts["pass"], stages, goal)),
            "passes": page.attach(baseline, "passes.csv", "passes.csv"),
            "overall": page.attach(overall, "pairs.csv", "overall-pairs.csv"),
            "probe": page.attach(page.done("probe", ending.round), PATCH, "probe.diff")
            if ending and fruitless
            else None,
            "understand": page.attach(page.done("understand", 1), "note.md", "understand.md"),
            "flamegraph": page.attach(
                None if optimisations else page.done("profile-release", 1), FLAMEGRAPH, "baseline.svg"
            ),
        },
    }


def _stages(
    page: Page, baseline: StepRun, optimisations: list[Optimisation], headline: StepRun | None
) -> list[charts.Stage]:
    def stage(label: str, measure: StepRun, side: int) -> charts.Stage:
        average = measure.facts[("before", "after")[side]]
        runs = [max(1, pair[side]) / average["count"] for pair in measure.facts["times_us"]]
        return charts.Stage(label, average["mean_us"], runs)

    label, alone = page.t("Baseline", "基线"), baseline.facts["average"]
    runs = [max(1, sample["pass_us"]) / alone["count"] for sample in baseline.facts["samples"]]
    stages = [stage(label, headline, 0) if headline else charts.Stage(label, alone["mean_us"], runs)]
    stages += [stage(page.t("Round {}", "第 {} 轮", each.round), each.measure, 1) for each in optimisations]
    if overall := page.done("overall"):
        stages.append(stage(page.t("Final", "最终"), overall, 1))
    return stages


def _trend(page: Page, name: str, stages: list[charts.Stage], goal: dict[str, Any]) -> str:
    # A gain is judged against the baseline that was measured beside the final source.
    target = stages[0].mean_us * (1 - goal["gain"]) if goal["kind"] == "gain" else goal["target_us"]
    title = page.t(
        "{}: mean time of an execution (a dot for each run)", "{}：单次执行平均耗时（每个点是一次运行）", name
    )
    target_label = page.t("Target {}", "目标 {}", duration(target))
    return charts.trend(stages, title, target, target_label, page.t("log scale", "对数坐标"))


def _paired(measure: StepRun) -> checklist.Paired:
    assert measure.dir
    with (measure.dir / "pairs.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    baseline, candidate = (
        [{key: float(text) for key, text in row.items() if text.isdigit()} for row in rows if row["side"] == side]
        for side in ("baseline", "candidate")
    )
    return checklist.Paired(baseline, candidate, measure.facts["confidence"])


def _evidence(
    page: Page, baseline: StepRun, optimisations: list[Optimisation], headline: StepRun | None, ends: list[Shares]
) -> checklist.Evidence:
    measures = [each.measure for each in optimisations]
    paired = {step_run: _paired(step_run) for step_run in (*measures, headline) if step_run}
    shown = [*ends, *(shares for each in optimisations for shares in (each.before, each.after) if shares)]
    return checklist.Evidence(
        goal=(headline or baseline).facts["goal"],
        baseline=baseline.facts["samples"],
        rounds={step_run.round: paired[step_run] for step_run in measures},
        headline=paired[headline] if headline else None,
        profiles={shares.name: _stacks(shares.step_run) for shares in shown},
        pictures=page.pictures,
    )


def _stacks(profile: StepRun) -> checklist.Stacks:
    assert profile.dir and profile.receipt
    library = profile.receipt.settings.get("profile.library", [])  # as it was in that round
    return checklist.Stacks(profile.dir / FOLDED, 1e6 * profile.facts["logged_seconds"], library)


def _headline_facts(baseline: StepRun, headline: StepRun | None) -> dict[str, Any]:
    measured = headline.facts if headline else {}
    goal = (headline or baseline).facts["goal"]
    rows = [measured["rows"]["candidate"]] if measured else baseline.facts["passes"]
    return {
        "pass": baseline.facts["pass"],
        "hidden_miss": _report_scale.hidden_miss((row for row in rows if row["name"] == baseline.facts["pass"]), goal),
        "at_resolution": measured.get("at_resolution", False),
        "target_us": goal["target_us"],
        "before_us": measured.get("before", baseline.facts["average"])["mean_us"],
        "after_us": measured.get("after", {}).get("mean_us"),
    } | {key: measured.get(key) for key in ("verdict", "gain", "low", "high", "speedup", "pairs", "memory_regression")}


def _summary(facts: dict[str, Any]) -> str:
    target = f"the target is {'met' if facts['target_met'] else 'missed'}"
    if facts["target_basis"] == "real run":
        target += f". {facts['target_result']}"
    elif facts["scale_warning"]:
        target += f" at this size. {facts['scale_warning']}"
    elif facts["target_basis"] == "measured size only" and facts["target_met"]:
        target += ", only for the size measured"
    if facts["gain"] is None:
        return f"no gain: {facts['pass']} stays at {duration(facts['before_us'])} an execution; {target}"
    amount = f"{'at least ' * facts['at_resolution']}{figures.percent(facts['gain'])}"
    gain = f"{'a' if facts['verdict'] == 'faster' else 'an unproven'} gain of {amount}"
    return (
        f"{facts['pass']} went from {duration(facts['before_us'])} to {duration(facts['after_us'])}, {gain}; {target}"
    )
