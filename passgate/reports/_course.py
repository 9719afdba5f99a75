"""What the result of an optimisation does not show: changes of course, and the commits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import git

from passgate.errors import PassgateError
from passgate.task import Context, Entry, show

_MOST_COMMITS = 20


def events(context: Context) -> Iterator[Entry]:
    """Restarts, reverts and changed settings, in order."""
    seen: dict[str, list[Any]] = {}
    for entry in context.history.entries[1:]:
        if entry["kind"] in ("restart", "revert"):
            yield entry
        # A change to passgate.yaml has no entry of its own, but shows in what the steps read.
        read = entry.get("settings", {}) if entry["kind"] == "receipt" else {}
        for key, value in (read | entry.get("overrides", {})).items():
            earlier = seen.setdefault(key, [])
            if key not in read or (earlier and value not in earlier):
                # The values of a map are environment variables, which may hold secrets.
                shown = show(dict.fromkeys(value, "…") if isinstance(value, dict) else value)
                yield {"kind": "set", "time": entry["time"], "key": key, "value": shown}
            earlier.append(value)


def commits(context: Context, first: str | None, final_tree: str | None) -> dict[str, Any]:
    found: dict[str, Any] = {"first": first, "head": None, "between": [], "more": 0, "committed": False}
    try:
        with git.Repo(context.repository.root) as repo:
            if not repo.head.is_valid():
                return found
            found["head"] = head = repo.head.commit.hexsha
            found["committed"] = context.history.snapshot_of(head) == final_tree
            between = list(repo.iter_commits(f"{first}..{head}" if first else head))
            found["between"] = [(commit.hexsha, str(commit.summary)) for commit in between[:_MOST_COMMITS]]
            found["more"] = len(between[_MOST_COMMITS:])
    except (git.GitError, PassgateError, ValueError):  # the first commit may have been rewritten and pruned
        pass
    return found
