"""Which members a bundle has, and under which names."""

from __future__ import annotations

from passgate.bundles.archive import portable
from passgate.engine.store.history import Receipt, Replay

JOURNAL = "run/journal.jsonl"
LISTINGS = "source.json"
PAGE = "page.html"
KEEPER = "keep_workload"
"""The task whose evidence is the workload."""


def kept(receipt: Receipt) -> dict[str, str]:
    """Its files and their digests, less the bulk and what has no bytes, such as a link to a folder."""
    return {
        name: digest
        for name, digest in receipt.files.items()
        if not receipt.holds_bulk(name) and digest != "unreadable" and not digest.startswith("link:")
    }


def reporter(history: Replay) -> Receipt | None:
    """The attempt that wrote the run's report."""
    return next((each for each in reversed(history.latest.values()) if each.report and each.outcome == "done"), None)


def latest_of(history: Replay, task: str) -> Receipt | None:
    done = (each for each in reversed(history.latest.values()) if each.outcome == "done")
    return next((each for each in done if history.flow.by_id[each.step].task == task), None)


def members(history: Replay, receipts: list[Receipt]) -> dict[str, tuple[Receipt, str]]:
    """For each member that holds a file of these attempts: the attempt, and the file's name in it."""
    report = reporter(history)
    return {
        portable(f"{folder}/{name}"): (receipt, name)
        for receipt in receipts
        for folder in (f"run/{receipt.dir}", *(["report"] if receipt is report else []))
        for name in kept(receipt)
    }
