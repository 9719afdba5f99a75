"""Earlier looks at a candidate. Each look is a chance for noise, so they are counted, and none is had twice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from passgate.task import Context, Receipt, RunHistory, digest_of

from .workload import locked_settings, named_files


@dataclass(frozen=True)
class Subject:
    """What a measurement is of. Each digest includes the workload: a verdict on one says nothing about another."""

    base: str
    sources: str
    builds: str

    @classmethod
    def of(cls, context: Context) -> Subject:
        sides = context.args["baseline"], context.args["candidate"]
        reference, settings = context.args["timings"].facts, locked_settings(context, "workload.")
        workload = [reference["pass"], reference["samples"][0]["ops"], settings, named_files(context, settings)]
        if (metric := context.params["measure.metric"]) != "time":
            workload.append(metric)
        return cls(
            base=digest_of([workload, sides[0].source]),
            sources=digest_of([workload, [side.source for side in sides]]),
            builds=digest_of([workload, [side.facts["digest"] for side in sides]]),
        )

    def was_measured_by(self, receipt: Receipt) -> bool:
        """By its build too, so that a new comment is no new candidate."""
        return receipt.facts.get("builds") == self.builds or receipt.facts.get("sources") == self.sources


def standing_verdict(context: Context, subject: Subject) -> Receipt | None:
    """This step's last look at this candidate, if it found no sound gain."""
    if not context.is_evidence or context.step_run.closed or context.args["overall"]:
        return None
    for receipt in reversed(context.own_receipts()):
        if subject.was_measured_by(receipt):
            return receipt if receipt.facts["verdict"] != "faster" or receipt.facts["hollow"] else None
    return None


def pairs_that_missed(context: Context, subject: Subject) -> str | None:
    """The pairs by which this step has found this candidate faster, but short of its goal. They are judged again."""
    for receipt in reversed(context.own_receipts()) if context.is_evidence else ():
        facts = receipt.facts
        if subject.was_measured_by(receipt) and "key" in facts:
            return str(facts["key"]) if facts["verdict"] == "faster" and not facts["goal"]["met"] else None
    return None


def _in_vain(run: RunHistory) -> Iterator[Receipt]:
    """The second looks that were inconclusive too."""
    for receipt in run.receipts:
        facts = receipt.facts
        if facts.get("second_look") and facts["verdict"] == "inconclusive" and not facts["repeats"]:
            yield receipt


def earlier_candidates(context: Context, subject: Subject) -> int:
    """Other candidates on this base that this run could not tell from it."""
    receipts = _in_vain(context.history)
    return sum(receipt.facts["base"] == subject.base and not subject.was_measured_by(receipt) for receipt in receipts)


def earlier_runs(context: Context, subject: Subject) -> int:
    """Other runs of the repository that could not tell this very candidate from its base."""
    return sum(any(map(subject.was_measured_by, _in_vain(run))) for run in context.other_runs())


def stricter(confidence: float, tries: int) -> float:
    """The confidence after that many tries in vain. The risks, 1 + 1/4 + 1/9 ... of the first, add up to under 1.65."""
    return 1 - (1 - confidence) / (1 + tries) ** 2
