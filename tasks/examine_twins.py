"""Check that a note mentions each occurrence and caller that the fix left alone."""

from __future__ import annotations

import re
from typing import Any

from passgate.task import Fact, Submission

FACTS = {
    "words": Fact.of(dict[str, str], "What the note says of each place."),
    "unanswered": Fact.of(list[str], "The places of which it says nothing."),
}


def _short_names(places: list[str]) -> dict[str, str]:
    """Each place by its path, and by each end of its path that no other place has."""
    owners: dict[str, set[str]] = {}
    for place in places:
        parts = place.split("/")
        for start in range(1, len(parts)):
            owners.setdefault("/".join(parts[start:]), set()).add(place)
    return {end: own.pop() for end, own in owners.items() if len(own) == 1} | {place: place for place in places}


def examine(submission: Submission) -> dict[str, Any]:
    places = [site["place"] for need in submission.step_run.needs for site in need.facts.get("left_alone", [])]
    if not places:
        return {"words": {}, "unanswered": []}
    meant = _short_names(places)
    names = "|".join(map(re.escape, sorted(meant, key=len, reverse=True)))
    note = re.sub(r"(?<=[A-Za-z])：(?=\d)", ":", submission.section(0))
    _, *pieces = re.split(rf"`?(?<![A-Za-z\d_/.-])({names})(?!\d)`?", note)
    words: dict[str, str] = {}
    waiting: list[str] = []
    for place, after in zip(pieces[::2], pieces[1::2], strict=True):
        text = " ".join(after.split()).strip(" :：,，、|*-–—")
        waiting.append(meant[place])
        # Places that are listed on one line share the words after the last.
        if len(re.sub(r"[\W_]+|\b(?:and|todo|tbd)\b", "", text, flags=re.I)) > 2:
            words |= {each: text for each in waiting if each not in words}
            waiting = []
        elif "\n" in after:
            waiting = []
    return {"words": words, "unanswered": [place for place in dict.fromkeys(places) if place not in words]}
