"""An audit as the terminal shows it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection

from passgate._util.columns import table
from passgate.analysis.models.result import Audit, AuditFinding, Operator
from passgate.analysis.models.sizes import size
from passgate.language import t, translated

_MOST_OPERATORS = 12
_MOST_OF_A_LABEL = 5
_LONGEST_NAME = 44


def text(result: Audit, verbose: bool, word: Callable[[str], str] = translated, hidden: Collection[str] = ()) -> str:
    """`word` gives a level or label as it is shown. Notes with a `hidden` label are left out. Faults never are."""
    findings = [finding for finding in result.findings if finding.level != "info" or finding.label not in hidden]
    parts = [f"[{word(result.verdict).upper()}] {result.summary}", _totals(result), _findings(findings, word, verbose)]
    parts.append(_operators(result, verbose))
    worked = (each for each in result.operators if verbose and each.arithmetic)
    parts += ["\n    ".join([f"{each.node} ({each.op})", *each.arithmetic]) for each in worked]
    return "\n\n".join(filter(None, [*parts, result.caveat]))


def _shape(shape: list[int | str | None] | None) -> str:
    return "?" if shape is None else "[" + ",".join("?" if side is None else str(side) for side in shape) + "]"


def _totals(result: Audit) -> str:
    units = Counter(operator.unit for operator in result.operators if operator.unit)
    types = ", ".join(f"{count:,} {dtype}" for dtype, count in result.weight_types.items())
    chip, time, least, most = result.chip, result.estimated_microseconds, result.macs_least, result.macs
    buffers = chip and ", ".join(f"{n.upper()} {size(getattr(chip, n))}" for n in ("l1", "l0a", "l0b", "l0c", "ub"))
    estimate = t("{:,.0f} us, a roofline estimate", time or 0)
    rows = {
        t("inputs"): ", ".join(f"{name} {_shape(shape)}" for name, shape in result.inputs.items()),
        t("outputs"): ", ".join(f"{name} {_shape(shape)}" for name, shape in result.outputs.items()),
        t("MACs"): most not in (None, least) and t("{:,} to {:,}, by branch", least, most),
        t("weights"): types and t("{}: {}", size(result.weight_bytes), types),
        t("peak at"): result.peak_node,
        t("memory limit"): result.memory_limit_bytes and size(result.memory_limit_bytes),
        t("per core"): buffers,
        t("core units"): ", ".join(f"{count} {unit}" for unit, count in units.most_common()),
        t("DRAM traffic"): result.dram_bytes and t("{}, with nothing fused or cached", size(result.dram_bytes)),
        t("time"): time and (t("{}, without the AI CPU", estimate) if "AI CPU" in units else estimate),
    }
    return table([(f"  {name}", str(value)) for name, value in rows.items() if value])


def _findings(findings: list[AuditFinding], word: Callable[[str], str], verbose: bool) -> str:
    lines, seen = [], Counter[str]()
    for finding in findings:
        seen[finding.label] += 1
        if verbose or seen[finding.label] <= _MOST_OF_A_LABEL:
            what = t("{} at {}", word(finding.label), finding.where) if finding.node else word(finding.label)
            lines += [f"[{word(finding.level).upper()}] " + t("{}: {}", what, finding.message), f"    {finding.remedy}"]
    more = {word(label): n - _MOST_OF_A_LABEL for label, n in seen.items() if not verbose and n > _MOST_OF_A_LABEL}
    return "\n".join(lines + [t("{}: {} more, which --verbose shows.", label, n) for label, n in more.items()])


def _operators(result: Audit, verbose: bool) -> str:
    shown, note = result.operators, ""
    if not verbose and len(shown) > _MOST_OPERATORS:
        shown = sorted(shown, key=lambda each: (-(each.estimated_microseconds or 0), -(each.macs or 0)))
        shown = shown[:_MOST_OPERATORS]
        note = "\n" + t("The {} costliest of {} operators. --verbose shows all.", len(shown), len(result.operators))
    headings = t("node | op | output | MACs | DRAM | unit | smallest tile / buffer | est. us").split(" | ")
    rows = [row[: None if result.chip else 5] for row in (headings, *map(_row, shown))]
    return table(rows, "<<<>><<>") + note if shown else ""


def _row(operator: Operator) -> list[str]:
    name, time = operator.node, operator.estimated_microseconds
    needs = "-"
    for need in operator.needs[:1]:
        fate = t("too large") if need.least > need.available else t("tiled") if need.whole > need.available else ""
        needs = f"{need.buffer} {size(need.least)} / {size(need.available)}" + (fate and f", {fate}")
    return [
        name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}",
        operator.op,
        _shape(operator.shape),
        "?" if operator.macs is None else f"{operator.macs:,}",
        size(operator.dram_bytes),
        operator.unit or "-",
        needs,
        "-" if time is None else f"{time:,.1f}",
    ]
