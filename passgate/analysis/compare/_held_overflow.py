"""An overflow is held back until it is seen to spoil something or to reach the end.

GPT-2's GELU cubes its input past float16's range, and tanh makes that good.
"""

from __future__ import annotations

from dataclasses import replace

from passgate.analysis.compare._allowance import leaves_range, only_infinities
from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._visit import Visit
from passgate.analysis.compare.model import Divergence, Row
from passgate.analysis.dumps.model import Operator
from passgate.language import t


class HeldOverflow:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._evidence = ledger, ledger.evidence
        self.finding: tuple[int, Divergence] | None = None  # with its place
        self.carried: list[int] = []  # the rows that hold its infinities

    def follow(self, operator: Operator, call: Visit, rows: list[Row]) -> bool:
        """Whether the outputs are wrong only by an overflow that may yet be made good."""
        ledger = self._ledger
        wrong = {len(self._evidence.rows) + index: row for index, row in enumerate(rows) if row.wrong}
        handed_on = self.finding and (call.spoiled or (self.carried and self.carried[-1] >= call.start))
        if ledger.faulted or not rows:
            return False
        if handed_on and not wrong and call.spoiled:
            for index in self.carried:
                self._evidence.rows[index] = replace(self._evidence.rows[index], absorbed=True)
            self.carried = []
            ledger.recent += rows
        elif handed_on and not all(map(only_infinities, wrong.values())):
            self.report()
            call.spoiled = True
        elif wrong and (handed_on or (not call.spoiled and all(map(leaves_range, wrong.values())))):
            if not (handed_on or self.carried):
                place, row = next(iter(wrong.items()))
                note = t("{}: {}", row.name.removeprefix(f"{operator.key}."), row.note)
                self.finding = place, ledger.finding(operator, call.chain, note, "nonfinite", row)
            self.carried += wrong
            ledger.ambient = ledger.ambient.including(*rows)
            return True
        return False

    def report(self) -> None:
        if self.finding:
            self._ledger.report(self.finding[1], self.finding[0])
        self.finding, self.carried, self._ledger.faulted = None, [], True
