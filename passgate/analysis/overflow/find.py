"""The first operator in a dump that makes Inf or NaN from finite inputs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from passgate.analysis.dumps.model import places
from passgate.analysis.dumps.read import find_dumps, read_dump
from passgate.analysis.overflow._describe import advice, describe, located
from passgate.analysis.overflow._knowledge import communicates
from passgate.analysis.overflow._replay import not_replayed, replay
from passgate.analysis.overflow._scan import Origin, Scan
from passgate.analysis.overflow.model import Overflow, OverflowOrigin
from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError
from passgate.language import joined, phrase, sentences, some, t

_MOST_FINDINGS = 20


@dataclass
class _Survey:
    origins: list[list[Origin]] = field(default_factory=list)  # of each dump that has any
    empty: list[str] = field(default_factory=list)
    fitting: set[str] = field(default_factory=set)  # the globs to accept that name an operator
    discarded: list[str] = field(default_factory=list)
    dumps: int = 0
    operators: int = 0
    judged: int = 0
    unjudged: int = 0
    masks: int = 0


def find_overflow(
    path: Path | str, replay_command: Sequence[str] | None = None, accept: Sequence[str] = ()
) -> Overflow:
    """`replay_command` runs an operator that passgate cannot; docs/reference/tools/overflow.md says what it is given.

    An overflow in an operator that a glob of `accept` matches is only a warning.
    """
    survey = _survey(Path(path), accept)
    counts: dict[str, Any] = {"operators": survey.operators, "dumps": survey.dumps}
    if not survey.judged:
        what = t("no tensor statistics") if survey.operators else t("no operator")
        way = t("Check that `rank`, `step` and `list` in msprobe's config match the job, and dump again.")
        reason = sentences([t("{} records {}, so there is no evidence.", path, what), way])
        return Overflow("inconclusive", t("no evidence: the dump records {}", what), [reason], [], None, [], **counts)
    _settle_suspects(survey, replay_command)
    origins, gaps = _in_order(survey.origins), list(_gaps(survey))
    summary = t("no overflow in {} operators", survey.operators)
    if accepted := {o.operator.key for o in origins if any(fnmatchcase(o.operator.key, glob) for glob in accept)}:
        origins = [origin for origin in origins if origin.operator.key not in accepted]
        names = some(sorted(accepted), 1)
        summary = t("the overflow in {} was accepted", names)
        gaps.insert(0, t("The overflow in {} was accepted. What it passes on to later operators is not judged.", names))
    counts |= {"masks": survey.masks, "origins": len(origins), "discarded": list(dict.fromkeys(survey.discarded))}
    if not origins:
        return Overflow("warning" if gaps else "pass", summary, gaps, [], None, [], **counts)
    lead = _examine(origins[0], replay_command)
    unfit = phrase("'{}' is to be accepted, but fits no operator. Give a glob on a whole name, such as 'Torch.pow.*'.")
    reasons = [_reason(lead), *gaps, *(t(unfit, glob) for glob in accept if glob not in survey.fitting)]
    findings = [lead, *map(describe, origins[1:_MOST_FINDINGS])]
    verdict: Verdict = "fail" if lead.certain else "warning"
    return Overflow(verdict, _summary(lead), reasons, advice(origins[0], lead), lead.operator, findings, **counts)


def _survey(path: Path, accept: Sequence[str]) -> _Survey:
    """One dump is in memory at a time."""
    survey = _Survey()
    for dump in map(read_dump, find_dumps(path)):
        scan = Scan(dump)
        survey.dumps += 1
        survey.operators += len(dump.operators)
        survey.judged += scan.judged
        survey.unjudged += scan.unjudged
        survey.masks += scan.masks
        survey.discarded += scan.discarded
        survey.fitting.update(glob for glob in accept if any(fnmatchcase(op.key, glob) for op in dump.operators))
        if scan.origins:
            survey.origins.append(scan.origins)
        if not dump.operators:
            place = [part for part in dump.folder.parts[-2:] if part.startswith(("step", "rank", "proc"))]
            survey.empty.append("/".join(place) or dump.label)
    return survey


def _gaps(survey: _Survey) -> Iterator[str]:
    if survey.empty:
        way = t("If work ran there, dump it again; otherwise give only the folders that hold data.")
        yield sentences([t("Nothing was recorded in {}.", some(survey.empty)), way])
    if survey.unjudged:
        why = t("{} tensors have neither statistics nor a file, and were not checked.", survey.unjudged)
        yield sentences([why, t('Dump again with "task": "tensor".')])


def _settle_suspects(survey: _Survey, command: Sequence[str] | None) -> None:
    """A replay shows whether a value at its type's limit was clipped, or is simply right."""
    suspects = (o for origins in survey.origins for o in origins if o.kind == "saturation" and not o.certain)
    cleared = set()
    for origin in itertools.islice(suspects, _MOST_FINDINGS):
        origin.replay = replay(origin, None, command)
        origin.certain = origin.replay.cause in ("algorithm", "device")
        if origin.replay.cause == "none":
            cleared.add(id(origin))
    kept = ([origin for origin in origins if id(origin) not in cleared] for origins in survey.origins)
    survey.origins = [origins for origins in kept if origins]


def _in_order(by_dump: list[list[Origin]]) -> list[Origin]:
    """Certain before suspected, then by step. Ranks share no clock, so the one that got least far is first."""

    def order(origins: list[Origin]) -> tuple[bool, int, bool, int, int]:
        first = origins[0]
        received = first.kind == "arrived" or communicates(first.operator)  # perhaps from another rank
        return not first.certain, first.step or 0, received, first.index, first.rank or 0

    groups = [[o for o in origins if o.certain == certain] for origins in by_dump for certain in (True, False)]
    return [origin for origins in sorted(filter(None, groups), key=order) for origin in origins]


def _examine(origin: Origin, command: Sequence[str] | None) -> OverflowOrigin:
    finding = describe(origin)
    try:
        finding = located(origin, finding)
    except InputError as error:  # the statistics still name the operator
        return replace(finding, replay=not_replayed(error))
    return replace(finding, replay=origin.replay or replay(origin, finding.position, command))


def _summary(lead: OverflowOrigin) -> str:
    where = places(lead.step, lead.rank) + ([t("first at {}", lead.position)] if lead.position else [])
    what = lead.description if lead.certain else t("suspected overflow: {}", lead.description)
    return t("{} ({})", what, joined(where, ", ", "，")) if where else what


def _reason(lead: OverflowOrigin) -> str:
    assert lead.replay
    way = t("Fix it and dump again.") if lead.certain else t("Check whether the model means this value.")
    rest = [way, lead.replay.detail] if lead.replay.cause == "not_replayed" else [lead.replay.detail, way]
    return sentences([t("{}.", _summary(lead)), *rest])
