"""Weights and buffers that differ. A few among many are a fault of the port; more mean that it is another model."""

from __future__ import annotations

from collections.abc import Hashable

from passgate.analysis.compare._align import Node
from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._rules import api, rules
from passgate.analysis.compare._values import measure_values, pairs, rejudge, rounding
from passgate.analysis.compare._visit import Visit
from passgate.analysis.compare.model import Row
from passgate.analysis.dumps.model import Operator, Value, tensors
from passgate.analysis.replay.dump import fingerprint
from passgate.language import phrase, sentences, t


class Weights:
    def __init__(self, ledger: Ledger, has_calls: bool) -> None:
        self._ledger, self._has_calls = ledger, has_calls
        self._count = 0
        self._wrong: dict[Hashable, Row] = {}

    def add(self, entry: Operator, chain: list[str], golden: Value, row: Row) -> None:
        self._count += 1
        if row.wrong and self._wrong.setdefault(fingerprint(golden), row) is row:
            self._ledger.evidence.rows.append(row)
            name = row.name.removeprefix(f"{entry.key}.")
            self._ledger.blame(entry, chain, t("{} is not the golden's: {}", name, row.note), "weights", row)

    def settle_idle(self, module: Operator, call: Visit) -> None:
        """A call may have taken a slice of such a parameter. If not, it is unused, as one for training alone is."""
        for value, row in call.idle:
            if call.stray or 2 * call.unlinked >= row.rel_l2:
                self.add(module, call.chain, value, row)
                call.spoiled = True
            else:
                why = t("{} differs ({}), but no call takes it.", row.name, row.note)
                self._ledger.evidence.warnings.append(sentences([why, t("Check that the difference is meant.")]))

    def of_module(self, golden: Node, a: Operator, call: Visit) -> list[Row]:
        g = golden.operator
        ledger, rows, found = self._ledger, [], pairs(g.parameters, a.parameters)
        for pair in found:
            measured = measure_values(*pair)
            limit = ledger.chosen(a, pair[1], measured, "parameter") or rounding(
                measured.golden_dtype, measured.actual_dtype
            )
            row = ledger.row(a, pair[1], "parameter", rejudge(measured, limit), "tolerance")
            # Another class may keep the same weights in another form. Its output will tell.
            if row.wrong and api(g) != api(a) and (row.layout or row.status == "shape_mismatch"):
                continue
            taken = ((v.max, v.min) for op in golden.flat() for v in op.inputs)
            if row.wrong and self._has_calls and golden.children and (pair[0].max, pair[0].min) not in taken:
                call.idle.append((pair[0], row))
            else:
                self.add(a, call.chain, pair[0], row)
                ledger.sources.add(pair[0], row)
                rows.append(row)
        paired = {value.name for pair in found for value in pair}
        for side, own in ((t("the golden"), g), (t("the actual run"), a)) if found and api(g) == api(a) else ():
            if lone := [v.name for v in tensors(own.parameters) if v.name not in paired and (v.max or v.min)]:
                ledger.blame(a, call.chain, t("only {} has {}", side, lone[0]), "arguments", None)
        return rows

    def conclude(self, trained: bool) -> None:
        """Statistics blame no weight, and nor does a step after `trained` weights have taken their own ways."""
        others = [row for row in self._wrong.values() if not row.layout]  # a rearranged one has the golden's values
        doubtful = any(trained or row.estimated for row in others)
        if len(others) <= rules().other_weights * self._count and not doubtful:
            return
        ledger, evidence = self._ledger, self._ledger.evidence
        kept = [(f, place) for f, place in zip(evidence.findings, ledger.places, strict=True) if f.kind != "weights"]
        evidence.findings, ledger.places = [finding for finding, _ in kept], [place for _, place in kept]
        why = phrase("The two sides' weights differ by more than rounding, at {}: {}. Give both the same weights.")
        ledger.refuse(t(why, others[0].name, others[0].note))
