"""The survey's report: which Pass is slow, and where."""

from __future__ import annotations

import shlex
from typing import Any

from passgate.analysis.timers.readers import TIMERS
from passgate.analysis.timings.ranking import PassRow
from passgate.analysis.timings.units import duration
from passgate.language import sentences, t
from passgate.reports import _passes, cautions, charts
from passgate.reports.writer import Report
from passgate.task import Context

_LISTED, _LISTED_BY_GROWTH = 15, 8
_ALARMS = ("miss", "may miss")  # not a message


def write(context: Context, size: int | None) -> dict[str, Any]:
    report, timings = Report(context), context.args["timings"]
    sampled, growth, timed = report.done("profile"), report.done("growth"), timings.facts
    name, goal, profile = timed["pass"], timed["goal"], _passes.Shares.of(sampled)
    # Only a goal by op count says anything about the other Passes.
    unjudged = {} if goal["kind"] == "ops" else {"target_us": None, "meets_target": None, "hides_a_miss": False}
    rows = [
        row | {"rank": rank, "hides_a_miss": PassRow(**row).hides_a_miss} | unjudged
        for rank, row in enumerate(timed["passes"], 1)
    ]
    listed = [row for row in rows if row["rank"] <= _LISTED or row["name"] == name or row["meets_target"] is False]
    bars = [charts.Bar(row["name"], row["mean_us"], row["target_us"], row["meets_target"] is False) for row in listed]
    fits = growth.facts["passes"] if growth else []
    alarms, hidden = [row for row in fits if row["verdict"] in _ALARMS], _passes.hidden_miss(timed["passes"], goal)
    found = [*cautions.of_steps(context), *_passes.cautions(timed, profile, growth)]
    facts = cautions.facts(report.language, found + [cautions.Caution("hidden_miss", hidden, "warning")] * bool(hidden))
    report.write(
        "pass_survey_report.md",
        "survey/report",
        **_passes.basics(report, size),
        steps=context.args,
        goal=goal,
        by_timer=context.params["timings.reader"] in TIMERS,
        rows=rows,
        listed=listed,
        growth=growth and growth.facts,
        grown=[
            row for row in fits if row in fits[:_LISTED_BY_GROWTH] + alarms or row["name"] == name or row.get("growing")
        ],
        alarms=alarms,
        next_command=shlex.join(["passgate", "start", "pass-perf", "--set", f"pass={name}"]),
        profile=profile,
        cautions=facts["cautions"],
        links={
            "ranking": report.draw("ranking.svg", charts.ranking(bars)),
            "passes": report.attach(timings, "passes.csv"),
            "growth": growth and _passes.plot(report, [(each, growth, each) for each in growth.facts["plots"]]),
            "fits": report.attach(growth, "growth.csv"),
            "points": report.attach(growth, "growth-points.csv"),
            "code": report.attach(growth, "growth-code.csv"),
            "flamegraph": report.attach(sampled, "flamegraph.svg"),
            "folded": report.attach(sampled, "folded.txt"),
            "hotspots": report.attach(sampled, "hotspots.csv"),
        },
    )
    hottest = next(iter(profile.facts["hotspots"]), None) if profile else None
    context.summary = t("{} takes {} an execution", name, duration(timed["average"]["mean_us"]))
    if hottest:
        context.summary = t("{}, {:.0f}% of it in {}", context.summary, hottest["share_pct"], hottest["short"])
    if growth and growth.facts["warning"]:
        context.summary = sentences([t("{}.", context.summary), growth.facts["warning"]])
    facts |= {"pass": name, "slowest": rows[0]["name"], "target_met": goal["met"]}
    return facts | {"hottest": hottest and hottest["short"], "hidden_miss": hidden}
