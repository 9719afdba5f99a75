"""The first operator in a dump that makes Inf or NaN from finite inputs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from passgate.analysis.dumps.read import find_dumps, read_dump
from passgate.analysis.overflow._describe import advice, describe, located
from passgate.analysis.overflow._knowledge import communicates
from passgate.analysis.overflow._replay import replay
from passgate.analysis.overflow._scan import Origin, Scan
from passgate.analysis.overflow.model import Overflow, OverflowOrigin, Replay
from passgate.errors import InputError

_MOST_FINDINGS = 20
_DUMP_AGAIN = "Check that `rank`, `step` and `list` in msprobe's config match the job, and dump again."


@dataclass
class _Survey:
    origins: list[list[Origin]] = field(default_factory=list)  # of each dump that has any
    empty: list[str] = field(default_factory=list)
    fitting: set[str] = field(default_factory=set)  # the globs to accept that name an operator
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
    if not survey.judged:
        what = "no tensor statistics" if survey.operators else "no operator"
        reason = f"{path} records {what}, so there is no evidence. {_DUMP_AGAIN}"
        summary = f"no evidence: the dump records {what}"
        return Overflow("inconclusive", summary, [reason], operators=survey.operators, dumps=survey.dumps)
    _settle_suspects(survey, replay_command)
    origins, gaps = _in_order(survey.origins), _gaps(survey)
    summary = f"no overflow in {survey.operators} operators"
    if accepted := {o.operator.key for o in origins if any(fnmatchcase(o.operator.key, glob) for glob in accept)}:
        origins = [origin for origin in origins if origin.operator.key not in accepted]
        summary = f"the overflow in {min(accepted)}{' and others' if accepted - {min(accepted)} else ''} was accepted"
        gaps = [f"{summary[0].upper()}{summary[1:]}. What it passes on to later operators is not judged.", *gaps]
    result = Overflow("warning" if gaps else "pass", summary, gaps, operators=survey.operators, dumps=survey.dumps)
    result = replace(result, masks=survey.masks, origins=len(origins))
    if not origins:
        return result
    lead = _examine(origins[0], replay_command)
    gaps += [
        f"'{glob}' is to be accepted, but fits no operator. Give a glob on a whole name, such as 'Torch.pow.*'."
        for glob in accept
        if glob not in survey.fitting
    ]
    return replace(
        result,
        verdict="fail" if lead.certain else "warning",
        summary=_summary(lead),
        reasons=[_reason(lead), *gaps],
        advice=advice(origins[0], lead),
        first=lead.operator,
        findings=[lead, *map(describe, origins[1:_MOST_FINDINGS])],
    )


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
        survey.fitting.update(glob for glob in accept if any(fnmatchcase(op.key, glob) for op in dump.operators))
        if scan.origins:
            survey.origins.append(scan.origins)
        if not dump.operators:
            place = [part for part in dump.folder.parts[-2:] if part.startswith(("step", "rank", "proc"))]
            survey.empty.append("/".join(place) or dump.label)
    return survey


def _gaps(survey: _Survey) -> list[str]:
    gaps = []
    if survey.empty:
        more = f" and {len(survey.empty) - 5} more" * (len(survey.empty) > 5)
        gaps.append(
            f"Nothing was recorded in {', '.join(survey.empty[:5])}{more}. If work ran there, dump it again; "
            "otherwise give only the folders that hold data."
        )
    if survey.unjudged:
        gaps.append(
            f"{survey.unjudged} tensors have neither statistics nor a file, and were not checked. "
            'Dump again with "task": "tensor".'
        )
    return gaps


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
        return replace(finding, replay=Replay("not_replayed", f"It was not replayed: {error}"))
    return replace(finding, replay=origin.replay or replay(origin, finding.position, command))


def _summary(lead: OverflowOrigin) -> str:
    places = [f"{word} {n}" for word, n in (("step", lead.step), ("rank", lead.rank)) if n is not None]
    if lead.position:
        places.append(f"first at {lead.position}")
    suspected = "" if lead.certain else "suspected overflow: "
    return suspected + lead.description + (f" ({', '.join(places)})" if places else "")


def _reason(lead: OverflowOrigin) -> str:
    way = "Fix it and dump again." if lead.certain else "Check whether the model means this value."
    if lead.replay and lead.replay.cause == "not_replayed":
        return f"{_summary(lead)}. {way} {lead.replay.detail}"
    return f"{_summary(lead)}. {lead.replay.detail if lead.replay else ''} {way}"
