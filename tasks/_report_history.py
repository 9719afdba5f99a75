"""What a reviewer would not see from the result: attempts that failed, changes of course, and the commits."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import git

from passgate.errors import PassgateError
from passgate.reports.quoting import first_line
from passgate.task import Entry, Receipt, cause_of, show

from ._report_page import Page, moment
from ._report_rounds import Optimisation

_JUDGES = (
    "tests",
    "build-candidate",
    "same-output",
    "build-candidate-debug",
    "corpus",
    "lines",
    "measure",
    "remeasure",
    "growth",
    "target",
    "logging",
)
_MOST_COMMITS = 20


def rejected(page: Page, optimisations: list[Optimisation]) -> Iterator[dict[str, Any]]:
    """From the journal alone, since nothing vouches for the files of an attempt that was superseded."""
    run = page.context.history
    receipts = {receipt.seq: receipt for receipt in run.receipts}
    kept = [each.edit.receipt for each in optimisations if each.edit.receipt]
    for edit in (each for each in receipts.values() if (each.step, each.outcome) == ("edit", "done")):
        later = run.entries[edit.seq :]
        until_next = list(takewhile(lambda entry: not _ends_attempt(entry), later))
        judges = [receipts[e["seq"]] for e in until_next if e["kind"] == "receipt" and e["step"] in _JUDGES]
        fault = next(filter(None, (_fault(page, receipt) for receipt in reversed(judges))), None)
        # An edit that was handed in again unchanged, to fix its note, is no second attempt.
        if edit in kept or (not fault and any(edit.source == each.source for each in kept)):
            continue
        ending = later[len(until_next)] if later[len(until_next) :] else {}
        unjudged = "restarted" if ending.get("kind") == "restart" else "withdrawn"
        if not fault and any(entry["kind"] == "restart" for entry in later) and _was_faster(judges):
            unjudged = "restarted"
        yield {
            "round": edit.round,
            "kind": first_line(edit.facts["sections"].get("Kind", "")),
            "files": edit.facts["files"],
            "trees": [edit.facts["base"], edit.source],
            "fault": fault or {"kind": unjudged},
            "refs": [entry["ref"] for entry in until_next if entry["kind"] == "revert"],
        }


def _ends_attempt(entry: Entry) -> bool:
    return bool(entry["kind"] == "restart" or (entry["kind"] == "receipt" and entry["step"] == "edit"))


def _was_faster(judges: list[Receipt]) -> bool:
    return any(receipt.facts.get("verdict") == "faster" for receipt in judges)


def _fault(page: Page, receipt: Receipt) -> dict[str, Any] | None:
    facts = receipt.facts
    if receipt.outcome == "failed":
        cause = cause_of(page.near(receipt.message))
        return {"kind": "failed", "step": receipt.step, "text": cause}
    if facts.get("new_failures"):
        return {"kind": "new_failures", "tests": facts["new_failures"]}
    if facts.get("ran") == 0:
        return {"kind": "no_tests"}
    if facts.get("missing"):
        return {"kind": "missing", "tests": facts["missing"]}
    if found := facts.get("difference"):
        return {"kind": "different", "origin": found["origin"], "text": page.near(found["what"])}
    if facts.get("unreached") and "Unreached lines" not in _note_before(page, receipt):
        return {"kind": "unreached", "lines": facts["unreached"]}
    if facts.get("only_logging"):
        return {"kind": "logging"}
    for key in ("hollow",) if receipt.step in ("growth", "target") else ("problems", "hollow"):
        if facts.get(key):
            return {"kind": key, "text": page.near(" ".join(facts[key])).partition("\n")[0]}
    if receipt.step == "tests" and facts["changed"] and "Changed tests" not in _note_before(page, receipt):
        return {"kind": "unexplained", "files": facts["changed"]}
    if facts.get("optimised") is False:
        return {"kind": "unoptimised"}
    if "digest" in facts and facts["digest"] == _base_digest(page, receipt):
        return {"kind": "same_build"}
    if facts.get("verdict") in ("slower", "inconclusive"):
        return {"kind": facts["verdict"], "measured": facts}
    return None


def _note_before(page: Page, receipt: Receipt) -> dict[str, str]:
    earlier = (each for each in reversed(page.context.history.receipts) if each.seq < receipt.seq)
    return dict(next(each for each in earlier if each.step == "edit").facts.get("sections", {}))


def _base_digest(page: Page, candidate: Receipt) -> str | None:
    earlier = (each for each in reversed(page.context.history.receipts) if each.seq < candidate.seq)
    return next((each.facts.get("digest") for each in earlier if each.step == "build-base"), None)


def events(page: Page) -> Iterator[dict[str, Any]]:
    """Restarts, reverts and changed settings, in order."""
    seen: dict[str, list[Any]] = {}
    for entry in page.context.history.entries[1:]:
        when = {"when": moment(entry["time"])}
        if entry["kind"] == "restart":
            yield when | {"kind": "restart", "files": entry["changed"], "damaged": bool(entry["damaged_journal"])}
        elif entry["kind"] == "revert":
            yield when | {"kind": "revert", "files": entry["files"], "ref": entry["ref"]}
        # A change to passgate.yaml has no entry of its own, but shows in what the steps read.
        read = entry.get("settings", {}) if entry["kind"] == "receipt" else {}
        for key, value in (read | entry.get("overrides", {})).items():
            earlier = seen.setdefault(key, [])
            if key not in read or (earlier and value not in earlier):
                yield when | {"kind": "set", "key": key, "value": _setting(page, value)}
            earlier.append(value)


def _setting(page: Page, value: Any) -> str:
    # The values of a map are environment variables, which may hold secrets.
    return page.near(show(dict.fromkeys(value, "…") if isinstance(value, dict) else value))


def commits(page: Page, first: str | None, final_tree: str | None) -> dict[str, Any]:
    history, repository = page.context.history, page.context.repository
    found: dict[str, Any] = {"first": first, "head": None, "between": [], "more": 0, "committed": False}
    try:
        with git.Repo(repository.root) as repo:
            if not repo.head.is_valid():
                return found
            found["head"] = head = repo.head.commit.hexsha
            found["committed"] = history.snapshot_of(head) == final_tree
            between = list(repo.iter_commits(f"{first}..{head}" if first else head))
            found["between"] = [(commit.hexsha, str(commit.summary)) for commit in between[:_MOST_COMMITS]]
            found["more"] = len(between[_MOST_COMMITS:])
    except (git.GitError, PassgateError, ValueError):  # the first commit may have been rewritten and pruned
        pass
    return found
