"""An audit as the terminal shows it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping

from passgate.analysis.models.result import Audit, AuditFinding, Operator
from passgate.analysis.models.sizes import size
from passgate.cli.output import table

TAGS = {word: f"[{word.upper()}]" for word in ("pass", "info", "warning", "fail", "inconclusive")}
_MOST_OPERATORS = 12
_MOST_OF_A_LABEL = 5
_LONGEST_NAME = 44


def text(result: Audit, verbose: bool, tags: Mapping[str, str] = TAGS, hidden: Collection[str] = ()) -> str:
    """Notes with a `hidden` label are left out. Faults never are."""
    findings = [finding for finding in result.findings if finding.level != "info" or finding.label not in hidden]
    parts = [f"{tags[result.verdict]} {result.summary}", _totals(result), _findings(findings, tags, verbose)]
    parts.append(_operators(result, verbose))
    if verbose:
        parts += [
            "\n    ".join([f"{each.node} ({each.op})", *each.arithmetic])
            for each in result.operators
            if each.arithmetic
        ]
    return "\n\n".join(filter(None, [*parts, result.caveat]))


def _shape(shape: list[int | str | None] | None) -> str:
    return "?" if shape is None else "[" + ",".join("?" if side is None else str(side) for side in shape) + "]"


def _totals(result: Audit) -> str:
    units = Counter(operator.unit for operator in result.operators if operator.unit)
    types = ", ".join(f"{count:,} {dtype}" for dtype, count in result.weight_types.items())
    chip, time, least = result.chip, result.estimated_microseconds, result.macs_least
    rows = [
        ("inputs", ", ".join(f"{name} {_shape(shape)}" for name, shape in result.inputs.items())),
        ("outputs", ", ".join(f"{name} {_shape(shape)}" for name, shape in result.outputs.items())),
        ("MACs", least is not None and result.macs not in (None, least) and f"{least:,} to {result.macs:,}, by branch"),
        ("weights", types and f"{size(result.weight_bytes)}: {types}"),
        ("peak at", result.peak_node),
        ("memory limit", result.memory_limit_bytes and size(result.memory_limit_bytes)),
        (
            "per core",
            chip and ", ".join(f"{n.upper()} {size(getattr(chip, n))}" for n in ("l1", "l0a", "l0b", "l0c", "ub")),
        ),
        ("units", ", ".join(f"{count} {unit}" for unit, count in units.most_common())),
        ("DRAM traffic", f"{size(result.dram_bytes)}, with nothing fused or cached" if result.dram_bytes else ""),
        ("time", time and f"{time:,.0f} us, a roofline estimate" + ", without the AI CPU" * ("AI CPU" in units)),
    ]
    return table([(f"  {name}", str(value)) for name, value in rows if value])


def _findings(findings: list[AuditFinding], tags: Mapping[str, str], verbose: bool) -> str:
    lines, seen = [], Counter[str]()
    for finding in findings:
        seen[finding.label] += 1
        if verbose or seen[finding.label] <= _MOST_OF_A_LABEL:
            where = f" at {finding.where}" if finding.node else ""
            lines += [f"{tags[finding.level]} {finding.label}{where}: {finding.message}", f"    {finding.remedy}"]
    more = {label: count - _MOST_OF_A_LABEL for label, count in seen.items() if not verbose}
    return "\n".join(lines + [f"{label}: {n} more, which --verbose shows." for label, n in more.items() if n > 0])


def _operators(result: Audit, verbose: bool) -> str:
    shown, note = result.operators, ""
    if not verbose and len(shown) > _MOST_OPERATORS:
        shown = sorted(shown, key=lambda each: (-(each.estimated_microseconds or 0), -(each.macs or 0)))
        shown = shown[:_MOST_OPERATORS]
        note = f"\nThe {len(shown)} costliest of {len(result.operators)} operators. --verbose shows all."
    headings = ["node", "op", "output", "MACs", "DRAM", "unit", "smallest tile / buffer", "est. us"]
    rows = [row[: None if result.chip else 5] for row in (headings, *map(_row, shown))]
    return table(rows, "<<<>><<>") + note if shown else ""


def _row(operator: Operator) -> list[str]:
    name, time = operator.node, operator.estimated_microseconds
    needs = [
        f"{need.buffer} {size(need.least)} / {size(need.available)}"
        + (", over" if need.least > need.available else ", tiled" if need.whole > need.available else "")
        for need in operator.needs[:1]
    ]
    return [
        name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}",
        operator.op,
        _shape(operator.shape),
        "?" if operator.macs is None else f"{operator.macs:,}",
        size(operator.dram_bytes),
        operator.unit or "-",
        "".join(needs) or "-",
        "-" if time is None else f"{time:,.1f}",
    ]
