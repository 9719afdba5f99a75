"""Measure a fix, and look in it for lines of the probes and for checks that it takes away."""

from __future__ import annotations

from typing import Any

from passgate.analysis.debugging.patches import leftovers, lost_checks
from passgate.analysis.diffs import FileChange, describe
from passgate.task import PATCH, Fact, Submission, matcher

from ._debug.named_files import named
from ._debug.shared_facts import size_of

FACTS = {
    "size": size_of("the fix, without its tests"),  # not a message
    "test_size": size_of("its tests"),  # not a message
    "leftovers": Fact.of(list[str], "The lines of a probe that the fix holds."),
    "scripts": Fact.of(list[str], "The scripts of the reproduction that it changes."),
    "lost_checks": Fact.of(list[str], "The checks that it removes or rewrites."),
}


def examine(submission: Submission) -> dict[str, Any]:
    settings, changes = submission.params, describe(submission.patch)
    is_test = matcher(settings["debug.test_files"]).search
    scripts = named(settings["debug.command"], submission.repository.root, (change.path for change in changes))
    failure = next((each.facts["failure"]["text"] for each in submission.steps if each.facts.get("failed")), "")
    lost = (lost_checks(each, failure, judges=each.path in scripts or bool(is_test(each.path))) for each in changes)
    return {
        "size": _size([change for change in changes if not is_test(change.path)]),
        "test_size": _size([change for change in changes if is_test(change.path)]),
        "leftovers": leftovers(_probes_that_only_watched(submission), changes),
        "scripts": scripts,
        "lost_checks": [line for lines in lost for line in lines],
    }


def _size(changes: list[FileChange]) -> dict[str, int]:
    added, removed = sum(change.added for change in changes), sum(change.removed for change in changes)
    return {"files": len(changes), "added": added, "removed": removed}


def _probes_that_only_watched(submission: Submission) -> list[FileChange]:
    """A probe under which the failure went away was a trial of the fix, whose lines the fix may well repeat."""
    probe = submission.history.flow.probe
    watched = (step_run for step_run in submission.steps if step_run.step.with_probe and step_run.facts.get("failure"))
    folders = (step_run.upstream[probe.id].dir for step_run in watched if probe)
    return [change for folder in folders if folder for change in describe((folder / PATCH).read_bytes())]
