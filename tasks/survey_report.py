"""Write the survey's report: which Pass is slow, and where."""

from __future__ import annotations

import shlex
from typing import Any

from passgate.analysis.timings.units import duration
from passgate.reports import charts
from passgate.task import Context, Fact

from . import _report_scale
from ._perf.timing_facts import PASS
from ._report_page import Page
from ._report_profiles import Shares
from .growth import FITS, POINTS
from .profile import FLAMEGRAPH, FOLDED

FACTS = {
    "pass": PASS,
    "slowest": Fact("text", "The slowest Pass."),
    "target_met": Fact(
        "bool", "Whether the Pass meets its target at the size measured; none if it has none.", nullable=True
    ),
    "hottest": Fact("text", "Its hottest function, if it was profiled.", nullable=True),
    "hidden_miss": Fact("text", "The functions that miss their target while the mean meets it; else empty."),
}

REPORT = "pass_survey_report.md"
_LISTED = 15
_LISTED_BY_GROWTH = 8


def run(context: Context) -> dict[str, Any]:
    page = Page(context)
    timings, profile, growth = map(page.done, ("timings", "profile", "growth"))
    assert timings
    facts = timings.facts
    name, goal = facts["pass"], facts["goal"]
    rows: list[dict[str, Any]] = [_judged(row, goal) | {"rank": rank} for rank, row in enumerate(facts["passes"], 1)]
    listed = [row for row in rows if row["rank"] <= _LISTED or row["name"] == name or row["meets_target"] is False]
    bars = [charts.Bar(row["name"], row["mean_us"], row["target_us"], row["meets_target"] is False) for row in listed]
    page.write(
        REPORT,
        "survey/report",
        timings=timings,
        goal=goal,
        rows=rows,
        listed=listed,
        growth=growth and growth.facts,
        grown=_grown(growth.facts) if growth else [],
        next_command=shlex.join(["passgate", "start", "pass-perf", "--set", f"pass={name}"]),
        profile=profile and Shares.of(profile),
        profile_slot=page.step_run("profile"),
        links={
            "ranking": page.draw(
                "ranking.svg", charts.ranking(bars, page.t("Mean time of an execution", "单次执行平均耗时"))
            ),
            "passes": page.attach(timings, "passes.csv", "passes.csv"),
            "growth": growth and _report_scale.plot(page, [(each, growth, each) for each in growth.facts["plots"]]),
            "fits": page.attach(growth, FITS, FITS),
            "points": page.attach(growth, POINTS, POINTS),
            "flamegraph": page.attach(profile, FLAMEGRAPH, FLAMEGRAPH),
            "folded": page.attach(profile, FOLDED, FOLDED),
            "hotspots": page.attach(profile, "hotspots.csv", "hotspots.csv"),
        },
    )
    hottest = next(iter(profile.facts["hotspots"]), None) if profile else None
    context.summary = f"{name} takes {duration(facts['average']['mean_us'])} an execution"
    context.summary += f", {hottest['share_pct']:.0f}% of it in {hottest['short']}" if hottest else ""
    if growth and growth.facts["warning"]:
        context.summary += f". {growth.facts['warning']}"
    return {
        "pass": name,
        "slowest": rows[0]["name"],
        "target_met": goal["met"],
        "hottest": hottest and hottest["short"],
        "hidden_miss": _report_scale.hidden_miss(facts["passes"], goal),
    }


def _grown(growth: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        row
        for index, row in enumerate(growth["passes"])
        if index < _LISTED_BY_GROWTH or row["name"] == growth["pass"] or row["verdict"] in ("miss", "may miss")
    ]


def _judged(row: dict[str, Any], goal: dict[str, Any]) -> dict[str, Any]:
    """Only a goal by op count says anything about the other Passes."""
    return row if goal["kind"] == "ops" else row | {"target_us": None, "meets_target": None}
