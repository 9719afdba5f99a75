"""Measure a fix, and look in it for lines of the probes and for checks that it takes away."""

from __future__ import annotations

from typing import Any

from passgate.analysis.debugging.leftovers import leftovers
from passgate.analysis.report.diffs import FileChange, describe
from passgate.engine.facts import Fact
from passgate.engine.scope import matcher
from passgate.engine.submit import PATCH, Submission

from ._debug_checks import lost_checks
from ._debug_facts import size_of
from ._debug_scripts import named

FACTS = {
    "size": size_of("the fix, without its tests"),
    "test_size": size_of("its tests"),
    "leftovers": Fact.of(list[str], "The lines of a probe that the fix holds."),
    "scripts": Fact.of(list[str], "The scripts of the reproduction that it changes."),
    "lost_checks": Fact.of(list[str], "The checks that it removes or rewrites."),
}


def examine(submission: Submission) -> dict[str, Any]:
    settings, changes = submission.run.settings.values, describe(submission.patch)
    is_test = matcher(settings["debug.test_files"]).search
    scripts = named(settings["debug.command"], submission.run.workspace.root, (change.path for change in changes))
    failure = next((slot.facts["failure"]["text"] for slot in submission.slots if slot.facts.get("failed")), "")
    return {
        "size": _size([change for change in changes if not is_test(change.path)]),
        "test_size": _size([change for change in changes if is_test(change.path)]),
        "leftovers": leftovers(_probes_that_only_watched(submission), changes),
        "scripts": scripts,
        "lost_checks": [
            line
            for change in changes
            for line in lost_checks(change, failure, judges=change.path in scripts or bool(is_test(change.path)))
        ],
    }


def _size(changes: list[FileChange]) -> dict[str, int]:
    added, removed = sum(change.added for change in changes), sum(change.removed for change in changes)
    return {"files": len(changes), "added": added, "removed": removed}


def _probes_that_only_watched(submission: Submission) -> list[FileChange]:
    """A probe under which the failure went away was a trial of the fix, whose lines the fix may well repeat."""
    probe = submission.run.flow.probe
    watched = (slot for slot in submission.slots if slot.step.with_probe and slot.facts.get("failure"))
    folders = (slot.upstream[probe.id].dir for slot in watched if probe)
    return [change for folder in folders if folder for change in describe((folder / PATCH).read_bytes())]
