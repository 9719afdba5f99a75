"""Judge single tensors of one pair of dumps, and keep what was found."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Literal

from passgate.analysis.compare._allowance import Level
from passgate.analysis.compare._rules import rules
from passgate.analysis.compare._sources import ANY, Sources, Step, passed_on
from passgate.analysis.compare._values import Pair
from passgate.analysis.compare.metrics import Metrics, Tiled, judge
from passgate.analysis.compare.model import Divergence, Evidence, Method, Row, Suspect
from passgate.analysis.compare.tolerance import Tolerance, Tolerances, coarser
from passgate.analysis.dumps.model import Operator, Value, tensors
from passgate.analysis.replay.check import check
from passgate.analysis.replay.dump import Judged, Replayer
from passgate.analysis.tensors.dtypes import is_float
from passgate.language import sentences, t

_PLUMBING = ("torch/nn/modules/module.py", "/msprobe/pytorch/", "/msprobe/core/")
_RECENT = 24
_REDUCED_PRECISION = 2e-3
Role = Literal["output", "input", "parameter"]


class Ledger:
    def __init__(self, tolerances: Tolerances, where: str, actual: Replayer, golden: Replayer | None = None) -> None:
        self.evidence = Evidence()
        self.places: list[int] = []  # how far along each finding lies
        self.actual, self.golden = actual, golden
        self.sources = Sources()
        self.steps: list[Step] = []
        self.ambient = Level()  # the most that sound outputs have been off
        self.recent: deque[Row] = deque(maxlen=_RECENT)
        self.dtype = "bool"  # the coarsest that the run has computed in
        self.faulted = self.refused = False
        self.unreplayed: list[Operator] = []  # of those with no partner
        self._blamed: set[tuple[str, bool]] = set()
        self._tolerances, self._where = tolerances, where

    def row(self, entry: Operator, value: Value, role: Role, found: Metrics, method: Method) -> Row:
        name, method = f"{entry.key}.{value.name}", "statistics" if found.estimated else method
        if found.matches and method != "tolerance" and not found.discrete and found.rel_l2 > rules().drift:
            found = replace(found, status="drifted")
        return Row(**vars(found), name=name, operator=entry.key, role=role, where=self._where, method=method)

    def chosen(self, entry: Operator, value: Value, found: Metrics, role: Role) -> Tolerance | None:
        name = f"{entry.key}.{value.name}"
        if role != "output":
            return self._tolerances.named(name, role)
        return self._tolerances.chosen((name, entry.key), found.golden_dtype, found.actual_dtype)

    def note_types(self, *entries: Operator) -> None:
        self.dtype = coarser(self.dtype, *(v.dtype or "bool" for e in entries for v in (*e.inputs, *e.outputs)))

    def linked(self, entry: Operator, pair: Pair, role: Role, found: Metrics) -> Row | None:
        """Judge a tensor that on the golden side is one seen before."""
        row = None
        for source in reversed(self.sources.find(pair[0], found)):
            dtype = coarser(self.dtype, source.actual_dtype) if "float8" not in self.dtype else found.actual_dtype
            row = self.row(entry, pair[1], role, passed_on(found, source, dtype), "calls")
            if not row.wrong:
                self.sources.of[row.name] = source.name
                return replace(row, input_error=source.rel_l2)
        return row

    def replays(self, golden: Operator, actual: Operator) -> dict[str, Judged]:
        """The replays that can be trusted. One that the golden side contradicts too has misread the call."""
        found = self.actual.judge(actual)
        if self.golden and (wrong := [name for name, judged in found.items() if judged.check.wrong]):
            other = self.golden.judge(golden)
            for name in wrong:
                # A golden that is only a little off does not excuse an actual that is much further.
                own, theirs = found[name].check, other[name].check if name in other else None
                if theirs and theirs.wrong and (theirs.unequal or own.error < 10 * theirs.error + own.limit):
                    del found[name]
                    if actual.direction == "forward" and not actual.is_module:
                        why = t("Neither side's {} gives what passgate computes for it ({}).", actual.key, own.note)
                        way = t("Check the operator on both, or define it with --operators.")
                        self.evidence.warnings.append(sentences([why, way]))
        return found

    def replayed(self, entry: Operator, value: Value, found: Metrics, judged: Judged) -> Row:
        """Judge a paired output by its replay. Its figures stay those against the golden."""
        own = judged.check
        if own.wrong:
            found = replace(found, status="mismatch", note=t("{}, against its replay in float64", own.note))
        row = self.row(entry, value, "output", found if own.wrong else judge(found, ANY), "replay")
        return replace(row, tolerance=Tolerance(), own_error=own.error, own_limit=own.limit)

    def doubt_golden(self, golden: Operator, value: Value, row: Row) -> Row:
        """For a right output that is further from the golden than its inputs explain: the golden may be wrong."""
        judged = self.golden.judge(golden).get(value.name) if self.golden else None
        if not (judged and judged.check.wrong):
            return row
        return replace(row, status="mismatch", note=t("the golden is wrong for its own inputs: {}", judged.check.note))

    def against_replay(self, entry: Operator, value: Value, judged: Judged) -> Row:
        tensor, shape, dtype = value.tensor(), value.shape or (), value.dtype or "float64"
        assert tensor
        tiled = Tiled(
            Metrics("float64" if is_float(dtype) else dtype, dtype, shape, shape, tensor.size), judged.replay.shape
        )
        check(judged.replay, tensor, dtype, tiled.add)
        found = tiled.metrics()
        if limit := self.chosen(entry, value, found, "output"):
            return replace(self.row(entry, value, "output", judge(found, limit), "replay"), paired=False)
        row = self.replayed(entry, value, found, judged)
        return replace(row, paired=False) if judged.check.wrong else replace(row, paired=False, status="match", note="")

    def alone(self, entry: Operator, chain: list[str]) -> bool:
        """Judge an operator that has no partner. Returns whether it is wrong."""
        found = self.actual.judge(entry)
        rows = {v: self.against_replay(entry, v, found[v.name]) for v in tensors(entry.outputs) if v.name in found}
        self.unreplayed += [] if rows else [entry]
        wrong = next((value for value, row in rows.items() if row.wrong), None)
        if wrong:
            self.blame_kernel(entry, chain, wrong, found[wrong.name])
        self.evidence.rows += rows.values()
        return wrong is not None

    def blame_kernel(self, entry: Operator, chain: list[str], value: Value, judged: Judged) -> bool:
        """This stands whatever was found before, since it rests on the operator's own inputs. Returns if it is new."""
        if (key := (judged.call.key, entry.direction == "forward")) in self._blamed:
            return False  # a module's entries show the gradients of its only call again
        self._blamed.add(key)
        row = self.against_replay(entry, value, judged)
        kind = "nonfinite" if judged.check.unequal and is_float(judged.check.dtype) else "kernel"
        self.report(self.finding(entry, chain, t("{}: {}", value.name, row.note), kind, row))
        self.suspect(Suspect(entry, judged.call, value, judged=judged))
        if judged.check.dtype == "float32" and judged.replay.narrow and judged.check.error < _REDUCED_PRECISION:
            self.evidence.advice.append("reduced")
        return True

    def suspect(self, suspect: Suspect) -> None:
        self.evidence.suspects[self._where, suspect.entry.key] = suspect

    def finding(self, entry: Operator, chain: list[str], note: str, kind: str, row: Row | None) -> Divergence:
        source = self.actual.forward_of(entry) or entry
        frames = [frame for frame in source.frames if not any(part in frame for part in _PLUMBING)]
        return Divergence(entry.key, note, kind, self._where, chain, frames[:3], row)

    def report(self, finding: Divergence, place: int | None = None) -> None:
        self.evidence.findings.append(finding)
        self.places.append(len(self.evidence.rows) if place is None else place)
        self.faulted = True

    def blame(self, entry: Operator, chain: list[str], note: str, kind: str, row: Row | None) -> None:
        if not self.refused:
            self.report(self.finding(entry, chain, note, kind, row))
        self.faulted = True

    def refuse(self, refusal: str) -> None:
        if not self.refused:
            self.evidence.advice.append("inputs")
            self.evidence.refusals.append(refusal)
        self.faulted = self.refused = True

    def accept(self, step: Step, pairs: list[Pair]) -> None:
        """Let the outputs of a sound operator explain later errors."""
        self.steps += [step] * any(row.compared for row in step.outputs)
        floats = [row for row in step.outputs if not row.discrete and not row.wrong]
        self.recent += floats
        if not self.faulted:
            self.ambient = self.ambient.including(*floats)
        for (golden, _), row in zip(pairs, step.outputs, strict=True):
            self.sources.add(golden, row)
