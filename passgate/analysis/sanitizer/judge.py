"""Turns what the logs and the command line show into a verdict."""

from __future__ import annotations

import re
from collections.abc import Collection

from passgate.analysis.sanitizer._evidence import ASAN, MEMCHECK, MSSANITIZER, VALGRIND, Evidence, wording
from passgate.analysis.sanitizer._valgrind import launcher_only
from passgate.analysis.sanitizer.model import Sanitized, SanitizerFinding
from passgate.analysis.verdicts import Verdict
from passgate.language import joined, mapped, phrase, sentences, t, translated

_LISTED = 50


def describe(finding: SanitizerFinding) -> str:
    """A finding in one line."""
    text = translated(finding.kind)
    if finding.access and finding.access not in finding.kind:
        text = t("{}, read", text) if finding.access == "read" else t("{}, write", text)
    details = [
        (phrase("{} of {:,} bytes"), finding.size),
        (phrase("{} at address {}"), finding.address),
        (phrase("{} in kernel {}"), finding.kernel),
        (phrase("{}: {}"), finding.site),
    ]
    for pattern, detail in details:
        text = text if detail in (None, "") else t(pattern, text, detail)
    return text


def _absences(evidence: Evidence) -> dict[str, str]:
    """The gaps that show by what the logs lack."""
    gaps, tools = {}, evidence.tools
    if not tools:
        gaps["no-tool"] = ""
    if MSSANITIZER in tools and not evidence.started and not evidence.reports:
        gaps["no-such-kernel" if evidence.kernel else "no-kernel"] = evidence.kernel or ""
    if ASAN in tools and "address" not in evidence.checks and "asan-unfinished" not in evidence.gaps:
        gaps["asan-silent"] = ""
    if VALGRIND in tools and MEMCHECK not in evidence.checks:
        gaps["no-memcheck-banner"] = ""
    if launcher_only(evidence.commands):
        gaps["children"] = evidence.commands[0]
    if evidence.kernel and tools and MSSANITIZER not in tools and not evidence.reports:
        gaps["host-kernel"] = evidence.kernel
    if evidence.program_failure:
        gaps["killed" if evidence.killed else "program-exit"] = evidence.program_failure
    return gaps


def _what(name: str, detail: str) -> str:
    return t(wording()["gaps"][name]["what"], mapped(detail, lambda text: text[:300].removesuffix(".")))


def _gap_text(name: str, detail: str, accepted: bool) -> str:
    gap = wording()["gaps"][name]
    way = [t(gap["do"]), t("To go on without it, use: --accept {}", name) if gap.get("acceptable") else ""]
    return sentences([t("{}.", _what(name, detail)), *([t("This was accepted.")] if accepted else way)])


def _advice(lead: SanitizerFinding | None, reports: int) -> list[str]:
    if lead is None:
        return []
    texts = wording()["advice"]
    advice = [entry for entry in texts["kinds"] if re.search(entry["kind"], lead.kind, re.I)][:1]
    applies = {"no-stack": not lead.stack, "cascade": reports > 1, "one-kernel": lead.kernel is not None}
    return [t(entry["say"]) for entry in advice + [texts[name] for name, true in applies.items() if true]]


def _check_of(finding: SanitizerFinding) -> str:
    if finding.tool != MSSANITIZER:
        return "address" if finding.tool == ASAN else MEMCHECK
    for pattern, check in (("hazard|DCCI", "racecheck"), ("uninit", "initcheck"), ("_flag|sync", "synccheck")):
        if re.search(pattern, finding.kind):
            return check
    return "memcheck"


def _verdict(findings: list[SanitizerFinding], unchecked: bool, remarks: bool = False) -> Verdict:
    if any(finding.severity == "error" for finding in findings):
        return "fail"
    return "inconclusive" if unchecked else "warning" if findings or remarks else "pass"


def _checks(evidence: Evidence, findings: list[SanitizerFinding], open_gaps: set[str]) -> dict[str, Verdict]:
    shared = bool(open_gaps - {"ignored-check"})
    return {
        check: _verdict([f for f in findings if _check_of(f) == check], shared or check in evidence.skipped_checks)
        for check in sorted(evidence.checks | evidence.skipped_checks | set(map(_check_of, findings)))
    }


def _clean(evidence: Evidence) -> str:
    tools = joined(sorted(evidence.tools), " and ", " 和 ")
    if evidence.finished:
        return t("{} found no memory error in {:# kernel launch|# kernel launches}", tools, evidence.finished)
    return t("{} found no memory error", tools)


def judge(evidence: Evidence, accept: Collection[str]) -> Sanitized:
    findings = evidence.findings()
    lead = min(findings, key=lambda finding: finding.severity != "error", default=None)
    gaps = evidence.gaps | _absences(evidence)
    gaps = {name: gaps[name] for name in wording()["gaps"] if name in gaps}  # causes before their effects
    open_gaps = [name for name in gaps if name not in accept]
    verdict = _verdict(findings, bool(open_gaps), bool(gaps or evidence.elsewhere))

    reasons = [_gap_text(name, gaps[name], name in accept) for name in sorted(gaps, key=lambda name: name in accept)]
    if evidence.elsewhere:
        outside = phrase("Reports outside {}: {:,}. They may harm it: judge all kernels too.")
        reasons.append(t(outside, evidence.kernel, evidence.elsewhere))
    if lead and verdict != "inconclusive":
        summary = describe(lead)
        why = t("{} reports {} ({}, line {}). Fix it, and check again.", lead.tool, summary, lead.log, lead.line)
        reasons.insert(0, why)
    elif open_gaps:
        summary = _what(open_gaps[0], gaps[open_gaps[0]])
    else:
        summary = _clean(evidence)
    doubts = {} if verdict == "fail" else evidence.doubts
    first = findings[:_LISTED]
    return Sanitized(
        verdict=verdict,
        summary=summary,
        reasons=reasons,
        advice=_advice(lead, evidence.reports),
        tools=sorted(evidence.tools),
        checks=_checks(evidence, findings, set(open_gaps)),
        findings=first if lead is None or lead in first else [*first[:-1], lead],
        lead=lead,
        reports=evidence.reports,
        kernel=evidence.kernel,
        kernels_started=evidence.started,
        kernels_finished=evidence.finished,
        elsewhere=evidence.elsewhere,
        program_failure=evidence.program_failure,
        gaps=list(gaps),
        not_ruled_out=[t(wording()["doubts"][name]["say"], detail) for name, detail in doubts.items()],
    )
