"""Turns what the logs and the command line show into a verdict."""

from __future__ import annotations

import re
from collections.abc import Collection

from passgate.analysis.sanitizer._evidence import ASAN, MSSANITIZER, VALGRIND, Evidence, wording
from passgate.analysis.sanitizer._valgrind import launcher_only
from passgate.analysis.sanitizer.model import Sanitized, SanitizerFinding
from passgate.analysis.verdicts import Verdict

_LISTED = 50


def describe(finding: SanitizerFinding) -> str:
    """A finding in one line."""
    size = f" of {finding.size:,} bytes" if finding.size is not None else ""
    access = f", {finding.access}" if finding.access and finding.access not in finding.kind else ""
    parts = [
        f"{finding.kind}{access}{size}",
        finding.address and f"at {finding.address}",
        finding.kernel and f"in kernel {finding.kernel}",
    ]
    return " ".join(filter(None, parts)) + (f": {finding.site}" if finding.site else "")


def _absences(evidence: Evidence) -> dict[str, str]:
    """The gaps that show by what the logs lack."""
    gaps, tools = {}, evidence.tools
    if not tools:
        gaps["no-tool"] = ""
    if MSSANITIZER in tools and not evidence.started and not evidence.reports:
        gaps["no-such-kernel" if evidence.kernel else "no-kernel"] = evidence.kernel or ""
    if ASAN in tools and "address" not in evidence.checks and "asan-unfinished" not in evidence.gaps:
        gaps["asan-silent"] = ""
    if VALGRIND in tools and "valgrind memcheck" not in evidence.checks:
        gaps["no-memcheck-banner"] = ""
    if launcher_only(evidence.commands):
        gaps["children"] = evidence.commands[0]
    if evidence.kernel and tools and MSSANITIZER not in tools and not evidence.reports:
        gaps["host-kernel"] = evidence.kernel
    if evidence.program_failure:
        gaps["killed" if evidence.killed else "program-exit"] = evidence.program_failure
    return gaps


def _gap_text(name: str, detail: str, accepted: bool) -> str:
    gap = wording()["gaps"][name]
    what = str(gap["what"]).format(detail[:300])
    if accepted:
        return f"{what} This was accepted."
    return f"{what} {gap['do']}" + (f" To go on without it, accept '{name}'." if gap.get("acceptable") else "")


def _advice(lead: SanitizerFinding | None, reports: int) -> list[str]:
    if lead is None:
        return []
    texts = wording()["advice"]
    advice = [entry["text"] for entry in texts["kinds"] if re.search(entry["kind"], lead.kind, re.I)][:1]
    for applies, name in (
        (not lead.stack, "no-stack"),
        (reports > 1, "cascade"),
        (lead.kernel is not None, "one-kernel"),
    ):
        if applies:
            advice.append(texts[name])
    return advice


def _check_of(finding: SanitizerFinding) -> str:
    if finding.tool != MSSANITIZER:
        return "address" if finding.tool == ASAN else "valgrind memcheck"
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
    launches = f" in {evidence.finished:,} kernel launch{'es' * (evidence.finished != 1)}" if evidence.finished else ""
    return f"{' and '.join(sorted(evidence.tools))} found no memory error{launches}"


def judge(evidence: Evidence, accept: Collection[str]) -> Sanitized:
    findings = evidence.findings()
    lead = min(findings, key=lambda finding: finding.severity != "error", default=None)
    gaps = evidence.gaps | _absences(evidence)
    gaps = {name: gaps[name] for name in wording()["gaps"] if name in gaps}  # causes before their effects
    open_gaps = [name for name in gaps if name not in accept]
    verdict = _verdict(findings, bool(open_gaps), bool(gaps or evidence.elsewhere))

    reasons = [_gap_text(name, gaps[name], name in accept) for name in sorted(gaps, key=lambda name: name in accept)]
    if evidence.elsewhere:
        reasons.append(
            f"Reports outside {evidence.kernel}: {evidence.elsewhere:,}. They may harm it: judge all kernels too."
        )
    if lead and verdict != "inconclusive":
        summary = describe(lead)
        reasons.insert(0, f"{lead.tool} reports {summary} ({lead.log}, line {lead.line}). Fix it, and check again.")
    elif open_gaps:
        summary = wording()["gaps"][open_gaps[0]]["what"].format(gaps[open_gaps[0]][:300]).removesuffix(".")
    else:
        summary = _clean(evidence)
    doubts = {} if verdict == "fail" else evidence.doubts
    listed = findings[:_LISTED]
    return Sanitized(
        verdict=verdict,
        summary=summary,
        reasons=reasons,
        advice=_advice(lead, evidence.reports),
        tools=sorted(evidence.tools),
        checks=_checks(evidence, findings, set(open_gaps)),
        findings=listed if lead is None or lead in listed else [*listed[:-1], lead],
        lead=lead,
        reports=evidence.reports,
        kernel=evidence.kernel,
        kernels_started=evidence.started,
        kernels_finished=evidence.finished,
        elsewhere=evidence.elsewhere,
        program_failure=evidence.program_failure,
        gaps=list(gaps),
        not_ruled_out=[wording()["doubts"][name].format(detail) for name, detail in doubts.items()],
    )
