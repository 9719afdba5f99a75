"""Weights and buffers that differ. A few among many are a fault of the port; more mean that it is another model."""

from __future__ import annotations

from collections.abc import Hashable

from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._rules import rules
from passgate.analysis.compare.model import Row
from passgate.analysis.dumps.model import Operator, Value
from passgate.analysis.replay.dump import fingerprint
from passgate.language import phrase, t


class Weights:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._count = 0
        self._wrong: dict[Hashable, Row] = {}

    def add(self, entry: Operator, chain: list[str], golden: Value, row: Row) -> None:
        self._count += 1
        if row.wrong and self._wrong.setdefault(fingerprint(golden), row) is row:
            self._ledger.evidence.rows.append(row)
            name = row.name.removeprefix(f"{entry.key}.")
            self._ledger.blame(entry, chain, t("{} is not the golden's: {}", name, row.note), "weights", row)

    def conclude(self) -> None:
        """A rearranged weight has the golden's values, so it is no sign of another model."""
        others = [row for row in self._wrong.values() if not row.layout]
        if len(others) <= rules().other_weights * self._count:
            return
        ledger, evidence = self._ledger, self._ledger.evidence
        kept = [(f, place) for f, place in zip(evidence.findings, ledger.places, strict=True) if f.kind != "weights"]
        evidence.findings, ledger.places = [finding for finding, _ in kept], [place for _, place in kept]
        why = phrase("The two sides' weights differ by more than rounding, at {}: {}. Give both the same weights.")
        ledger.refuse(t(why, others[0].name, others[0].note))
