"""Divide a proven gain into what was saved in logging and what was saved outside it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from passgate.analysis.profile.logging_cost import Logging, Split, split_gain
from passgate.analysis.timings import work
from passgate.language import phrase, t
from passgate.task import Context, Param, fields_of

from ._perf.timers import has_no_log
from ._perf.timing_facts import HOLLOW

ARGUMENTS = {
    "before": Param("step", required=True, help="The baseline's profile."),
    "after": Param("step", required=True, help="The candidate's profile."),
    "measure": Param("step", required=True, help="The paired runs."),
    "remeasure": Param("step", help="The second look, which counts in their place if it was taken."),
    "baseline": Param("step", help="The baseline's build."),
    "candidate": Param("step", help="The candidate's build. A rejection stands for these two builds."),
}
FACTS = {"hollow": HOLLOW} | fields_of(
    Split,
    in_logging="The time saved in logging, as a fraction of the baseline's.",
    outside="The rest of the gain.",
    outside_low="The lower bound on that.",
    only_logging="Whether the saving in logging explains the gain, and no other is shown.",
)
_LINES_KEPT = 0.99


def run(context: Context) -> dict[str, Any]:
    second = context.args["remeasure"]
    measured = (second and second.facts) or context.args["measure"].facts
    context.params["profile.logging"]  # read, so that a rejection stands only under these patterns
    before, after = (Logging(**context.args[side].facts["logging"]) for side in ("before", "after"))
    claim = work.claimed(measured)
    split = split_gain(before, after, claim["gain"], claim["low"], measured["confidence"])
    context.summary = t("logging was {:.0%} of the Pass's samples, and is now {:.0%}", before.share, after.share)
    words = phrase(
        "The gain of {:.1%} is a saving in logging: {}; the log had {:,} lines, and has {:,}. "
        "No gain is shown outside logging."
    )
    refusal = t(words, claim["gain"], context.summary, before.lines, after.lines)
    is_hollow = split.only_logging
    if context.args["before"].facts.get("stripped") and after.lines < _LINES_KEPT * before.lines:
        words = phrase(
            "The log had {:,} lines, and has {:,}. Release is stripped, so no profile shows what that saves."
        )
        is_hollow, refusal = True, t(words, before.lines, after.lines)
    # With a timer, no log was switched on for the measurement, so users see a saving in logging too.
    return asdict(split) | {"hollow": [refusal] if is_hollow and not has_no_log(context.params) else []}


def stands(facts: dict[str, Any]) -> bool:
    return bool(facts["hollow"])
