"""List the hypotheses in a note."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from passgate.analysis.debugging.hypotheses import read_hypotheses
from passgate.task import Submission

from ._debug.shared_facts import HYPOTHESES

FACTS = {"hypotheses": HYPOTHESES}


def examine(submission: Submission) -> dict[str, Any]:
    return {"hypotheses": list(map(asdict, read_hypotheses(submission.section(0))))}
