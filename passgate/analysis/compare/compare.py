"""Compare a run with its golden, and name the first thing that is wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from passgate.analysis.compare._dumps import Settings, compare_dumps
from passgate.analysis.compare._files import compare_files
from passgate.analysis.compare._reproduce import NoTest, write_test
from passgate.analysis.compare._rules import rules
from passgate.analysis.compare.model import Comparison, Divergence, Evidence
from passgate.analysis.compare.names import Renames
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.dumps.read import is_dump
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError
from passgate.language import clauses, sentences, some, t, translated

_MOST_NAMES, _MOST_FINDINGS, _MOST_SHOWN = 100, 25, 8


def compare(
    golden: Path | None,
    actual: Path,
    tolerances: Mapping[str, str] | None = None,
    final: str | None = None,
    dtype: str | None = None,
    shape: Sequence[int] | None = None,
    *,
    renames: Mapping[str, str] | None = None,
    operators: Path | None = None,
    reproduce: Path | None = None,
) -> Comparison:
    """Both are msprobe dumps, or both tensor files or folders of them. `dtype` and `shape` describe raw files.

    A dump needs no golden. `operators` is a Python file of further operators to replay, and `reproduce` a new folder
    for a stand-alone test of the first that is wrong.
    """
    golden, actual, limits = golden and Path(golden), Path(actual), Tolerances(tolerances)
    paths = [path for path in (golden, actual) if path]
    for path in paths:
        if not path.exists():
            raise InputError(t("{} does not exist. Give an msprobe dump, a tensor file or a folder of them.", path))
    if final and not golden:
        raise InputError(t("--final names an output to compare with the golden's. Give GOLDEN too, or leave it out."))
    if any(is_dump(path) or any(path.glob("*/step*/*/dump.json")) for path in paths):
        evidence = compare_dumps(golden, actual, Settings(limits, final, Renames(renames), Catalogue(operators)))
    elif not golden:
        raise InputError(t("{} is not an msprobe dump, so it needs a golden. Give GOLDEN and ACTUAL.", actual))
    elif renames or operators:
        raise InputError(t("Names are mapped and operators replayed only in msprobe dumps. Leave those options out."))
    else:
        evidence = compare_files(golden, actual, limits, final, partial(read_tensors, dtype=dtype, shape=shape))
    _add_cautions(evidence, limits)
    result = _conclude(evidence)
    summary = [result.summary]
    if result.verdict in ("pass", "warning"):
        summary += dict.fromkeys(evidence.notes)
        if given := [f"'{pattern}'" for pattern in limits.used]:
            summary.append(t("Tolerances were given for {}.", some(given, _MOST_SHOWN)))
    summary += [t("Both sides are one path.")] if golden and golden.samefile(actual) else []
    result = replace(result, summary=sentences(summary))
    if not (reproduce and result.findings):
        return result
    lead = result.findings[0]
    try:
        return replace(result, test=str(write_test(evidence.suspects.get((lead.where, lead.name)), lead, reproduce)))
    except NoTest as error:
        return replace(result, reasons=[*result.reasons, t("No stand-alone test was written: {}", error.args[0])])


def _add_cautions(evidence: Evidence, limits: Tolerances) -> None:
    outputs = [row for row in evidence.rows if row.role == "output"]
    if not evidence.refusals and not any(row.compared for row in outputs):
        why = t("There is no evidence: no output has a finite element on both sides. Check what was saved.")
        evidence.refusals.append(why)
    if row := next((row for row in outputs if row.pinned and row.matches and row.paired), None):
        why = t("Suspected overflow: {} values of {} stand at the limit of {}.", row.pinned, row.name, row.actual_dtype)
        evidence.warnings.append(sentences([why, t("Compare against a golden in a wider type.")]))
    row = next((row for row in outputs if row.wrong and not row.absorbed), None)
    if row and not evidence.findings and not evidence.refusals:
        evidence.warnings.append(t("{} differs ({}). Check that the difference is meant.", row.name, row.note))
    way = t("Give a dtype's full name, such as float16, or a glob on a whole name, such as '*softmax*'.")
    evidence.warnings += [sentences([t("The tolerance for '{}' fits no tensor.", name), way]) for name in limits.unused]


def _say(finding: Divergence) -> str:
    return t("{}: {}", t("{} ({})", finding.name, finding.where) if finding.where else finding.name, finding.note)


def _verdict(evidence: Evidence) -> tuple[Verdict, str]:
    if evidence.findings:
        return "fail", t("First wrong: {}.", _say(evidence.findings[0]))
    if evidence.refusals:
        return "inconclusive", evidence.refusals[0]
    if evidence.warnings:
        return "warning", evidence.warnings[0]
    if not any(row.paired for row in evidence.rows):
        count = t("All {:,} results that were replayed are right for their inputs", len(evidence.rows))
        return "pass", t("{}.", clauses([count, t("with no golden, the arguments and weights were not checked")]))
    furthest = max((row.rel_l2 for row in evidence.rows if not row.discrete), default=0.0)
    count = t("The tensor matches") if len(evidence.rows) == 1 else t("All {:,} tensors match", len(evidence.rows))
    if over := [row.operator for row in evidence.rows if row.absorbed]:
        count = t("All tensors match but {}, whose overflow from {} on does no harm", len(over), over[0])
    parts = [count, t("the largest relative L2 error is {:.3g}", furthest)]
    if drifted := sum(row.status == "drifted" for row in evidence.rows):
        final = max((row.rel_l2 for row in evidence.rows if row.operator == evidence.final), default=0.0)
        parts = [t("All {:,} tensors are right for their inputs", len(evidence.rows))]
        parts.append(t("the final output's relative L2 error is {:.3g}, and {:,} drifted further", final, drifted))
    if any(row.unequal for row in evidence.rows if row.discrete):
        parts.append(t("some integers or booleans differ, as near-ties or the tolerance allow"))
    return "pass", t("{}.", clauses(parts))


def _conclude(evidence: Evidence) -> Comparison:
    verdict, summary = _verdict(evidence)
    rows, findings = evidence.rows, evidence.findings
    lead = findings[0] if findings else None
    chain = lead.chain if lead else []
    modules = [key for key in chain if key.startswith(("Module.", "Cell."))]
    kinds = evidence.advice
    if lead:
        narrow = ["module"] if modules and modules[-1] == chain[-1] and lead.kind in ("mismatch", "element") else []
        kinds = [lead.kind, *narrow, *kinds]
    unsound = [row for row in rows if (row.wrong and not row.absorbed) or row.status == "nonfinite_in_both"]
    reasons = [t("{}. Fix it, or give it a tolerance with --tolerance, and compare again.", _say(lead))] if lead else []
    reasons += [*evidence.refusals[:_MOST_SHOWN], *list(dict.fromkeys(evidence.warnings))[:_MOST_SHOWN]]
    return Comparison(
        verdict=verdict,
        summary=summary,
        reasons=reasons,
        advice=[translated(line["say"]) for kind in dict.fromkeys(kinds) for line in rules().advice[kind]],
        first=lead.name if lead else None,
        first_module=modules[-1] if modules else None,
        chain=chain,
        findings=findings[:_MOST_FINDINGS],
        only_in_golden=list(dict.fromkeys(evidence.only_in_golden))[:_MOST_NAMES],
        only_in_actual=list(dict.fromkeys(evidence.only_in_actual))[:_MOST_NAMES],
        final=evidence.final,
        tensor_count=len(rows),
        mismatches=sum(row.wrong and not row.absorbed for row in rows),
        elements_compared=sum(row.compared for row in rows),
        methods=dict(Counter(str(row.method) for row in rows if row.role == "output").most_common()),
        test=None,
        shown=(unsound or sorted(rows, key=lambda row: -row.rel_l2))[:_MOST_SHOWN],
        tensors=rows,
    )
