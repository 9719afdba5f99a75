"""Check one dump with no golden: each operator against its replay."""

from __future__ import annotations

import math
from collections import Counter

from passgate.analysis.compare._backward import backward_chain
from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._rules import is_kind
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.dumps.model import Dump, Operator, tensors
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.replay.dump import Replayer
from passgate.analysis.tensors.dtypes import is_float
from passgate.language import sentences, some, t

_DEEPEST = 100


def check_alone(dump: Dump, tolerances: Tolerances, catalogue: Catalogue) -> Ledger:
    ledger = Ledger(tolerances, dump.label, Replayer(dump, catalogue))
    chains: dict[str, list[str]] = {}
    for entry in reversed(dump.operators):  # a module completes after its calls
        chains[entry.key] = [*chains.get(entry.parent or "", [])[-_DEEPEST:], entry.key]
    for entry in dump.operators:
        ledger.alone(entry, chains[entry.key] if entry.direction == "forward" else backward_chain(entry, chains))
    evidence = ledger.evidence
    if not evidence.rows:
        why = t("No operator could be replayed.")
        evidence.refusals.append(
            sentences([why, t("Dump with task `tensor` and level `mix`, or give a golden dump too.")])
        )
    results = [op for op in dump.operators if any(is_float(value.dtype or "") for value in op.outputs)]
    ends = [op for op in results if op.direction == "forward"][-1:] + [
        op for op in results if op.direction == "parameters_grad"
    ]
    if odd := next((op for op in ends if any(not (value.max or 0) < math.inf for value in op.outputs)), None):
        evidence.advice.append("nonfinite")
        evidence.refusals.append(t("The result of {} holds NaN or Inf, which proves nothing.", odd.key))
    parents = {op.parent for op in dump.operators}
    unknown = (op for op in ledger.unreplayed if op.direction == "forward" and op.key not in parents and _computes(op))
    if counts := Counter(op.api for op in unknown):
        why = t(
            "These were not replayed, so nothing judged them: {}.",
            some([f"{name} ({n})" for name, n in counts.most_common()]),
        )
        evidence.warnings.append(sentences([why, t("Define them with --operators, or give a golden dump too.")]))
    return ledger


def _computes(operator: Operator) -> bool:
    """Whether it makes floats from floats, other than by handing one on."""
    given, made = (
        {str((v.max, v.min)) for v in tensors(side) if is_float(v.dtype or "")}
        for side in (operator.inputs, operator.outputs)
    )
    return bool(given and made - given) and not is_kind(operator, "uninitialised") and "like" not in operator.api
