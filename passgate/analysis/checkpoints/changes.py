"""What became of the checkpoints of an earlier comparison. Both sides are rows of a result, as JSON."""

from __future__ import annotations

from typing import Any

Row = dict[str, Any]


def changes(before: list[Row], after: list[Row]) -> dict[str, list[str]]:
    """The names of those that were compared before, by what has happened to them."""
    now = {row["name"]: row for row in after}
    found: dict[str, list[str]] = {"lost": [], "changed_goldens": [], "loosened": [], "flipped": []}
    for old in before:
        if old["compared"] and (change := _change(old, now.get(old["name"]))):
            found[change].append(old["name"])
    return found


def _change(old: Row, new: Row | None) -> str | None:
    if not new or not new["compared"]:
        return "lost"
    # A test that stopped at its first wrong case adds the goldens of its other cases, once that one is right.
    same_golden = old["golden_digest"] in (new["golden_digest"], *new.get("shorter_digests", ()))
    # With larger tiles, fewer iterations cover the same golden.
    covered = same_golden and not new["lacks_dumps"] and _metrics(new).get("status") != "shape_mismatch"
    if new["compared"] < old["compared"] and not covered:
        return "lost"
    if not same_golden:
        return "changed_goldens"
    if new["status"] == "match" and _needs_looser_limit(_metrics(old), _metrics(new)):
        return "loosened"
    if new["compared"] == old["compared"]:
        return "flipped" if (new["status"], new["iteration"]) != (old["status"], old["iteration"]) else None
    return "flipped" if old["status"] == "mismatch" != new["status"] else None


def _metrics(row: Row) -> Row:
    return row["metrics"] or {}


def _needs_looser_limit(old: Row, new: Row) -> bool:
    """The limit goes by type, so a cast to a coarser one would pass an error that was too large before."""
    if not old or old["tolerance"] == new["tolerance"]:
        return False
    return any(float(new[key]) > old["tolerance"][key] < new["tolerance"][key] for key in ("rel_l2", "element"))
