"""Check that a note has a word on each occurrence and caller that the fix left alone."""

from __future__ import annotations

import re
from typing import Any

from passgate.engine.submit import Submission


def examine(submission: Submission) -> dict[str, Any]:
    places = [site["place"] for need in submission.slot.needs for site in need.facts.get("left_alone", [])]
    if not places:
        return {"words": {}, "unanswered": []}
    names = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    _, *pieces = re.split(rf"`?(?<![\w/.-])({names})(?!\d)`?", submission.section(0))
    words: dict[str, str] = {}
    waiting: list[str] = []
    for place, after in zip(pieces[::2], pieces[1::2], strict=True):
        text = " ".join(after.split()).strip(" :：,，、|*-–—")
        waiting.append(place)
        # Places that are listed on one line share the words after the last.
        if len(re.sub(r"[\W_]+|\b(?:and|todo|tbd)\b", "", text, flags=re.I)) > 2:
            words |= {each: text for each in waiting if each not in words}
            waiting = []
        elif "\n" in after:
            waiting = []
    return {"words": words, "unanswered": [place for place in dict.fromkeys(places) if place not in words]}
