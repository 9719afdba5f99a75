"""Walk one pair of dumps from block down to operator, and tell who makes error from who passes it on."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from passgate.analysis.compare._align import Node, align
from passgate.analysis.compare._allowance import Level, are_near_ties, handed, leaves_range, only_infinities, tie_share
from passgate.analysis.compare._rules import api, is_kind
from passgate.analysis.compare._values import measure_values, rejudge, rounding
from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.compare.model import Divergence, Evidence, Row, kind_of, other_inputs
from passgate.analysis.compare.tolerance import Tolerance, Tolerances, coarser, default_tolerance
from passgate.analysis.dumps.model import Operator, Value
from passgate.language import clauses, listed, phrase, sentences, t

_PLUMBING = ("torch/nn/modules/module.py", "/msprobe/pytorch/", "/msprobe/core/")
_Role = Literal["output", "input", "parameter"]


@dataclass
class _Call:
    """A paired operator, while the walk is inside it. The whole dump is one too, with no operators."""

    chain: list[str]
    start: int = 0  # the rows before it
    inputs: list[Row] = field(default_factory=list)
    inner: list[Row] = field(default_factory=list)  # the sound outputs of its calls
    dtype: str = "bool"  # the coarsest that it or its calls used
    lone_golden: list[Operator] = field(default_factory=list)
    lone_actual: list[Operator] = field(default_factory=list)
    swapped: bool = False
    spoiled: bool = False  # by something that is reported already
    stray: Row | None = None  # a call's wrong input that no paired call made


def _tensors(values: list[Value]) -> dict[str, Value]:
    return {value.name: value for value in values if value.is_tensor}


def _pairs(golden: list[Value], actual: list[Value]) -> list[tuple[Value, Value]]:
    """By name, or else by order: one side may pass by keyword what the other passes by position."""
    g, a = _tensors(golden), _tensors(actual)
    if g.keys() != a.keys() and len(g) == len(a):
        rest = iter([value for name, value in g.items() if name not in a])
        return [(g.get(name) or next(rest), value) for name, value in a.items()]
    return [(g[name], value) for name, value in a.items() if name in g]


def _arguments(golden: Operator, actual: Operator) -> list[str]:
    given = {value.name: value.scalar for value in golden.inputs if not value.is_tensor}
    numbers = (value for value in actual.inputs if isinstance(value.scalar, int | float))
    changed = [value for value in numbers if given.get(value.name, value.scalar) != value.scalar]
    notes = [t("{} is {}, the golden's {}", v.name, v.scalar, given[v.name]) for v in changed[:3]]
    other_class = golden.is_module and api(golden) != api(actual)
    return [*notes, t("the golden's class is {}", golden.api)] if other_class else notes


def _lone(call: _Call) -> list[str]:
    sides = ((t("the golden"), call.lone_golden), (t("the actual run"), call.lone_actual))
    return [t("only {} calls {}", side, listed(op.key for op in ops[:3])) for side, ops in sides if ops]


def _suspect(call: _Call) -> list[str]:
    """Of the calls on one side only, the first that makes NaN or +Inf, or else the first."""
    lone = call.lone_actual or call.lone_golden
    overflowing = [op for op in lone if any(not (value.max or 0) < math.inf for value in op.outputs)]
    return [op.key for op in (overflowing or lone)[:1]]


class Walk:
    def __init__(self, tolerances: Tolerances, where: str) -> None:
        self.evidence = Evidence()
        self.places: list[int] = []  # how far along each finding lies
        self.golden_keys: dict[str, str] = {}  # by the actual's
        self.checked_inputs = False
        self._tolerances, self._where = tolerances, where
        self._ambient = Level()  # the most that sound outputs have been off
        self._faulted = self._refused = False
        self._tie: str | None = None
        # GPT-2's GELU cubes its input past float16's range, and tanh makes that good. So an overflow is held back,
        # with its place, until it is seen to spoil something or to reach the end.
        self._overflow: tuple[int, Divergence] | None = None
        self._carried: list[int] = []  # the rows that hold its infinities

    def run(self, golden: list[Node], actual: list[Node]) -> None:
        self._children(golden, actual, _Call([]))
        if self._carried:
            self._report_overflow()

    def _children(self, golden: list[Node], actual: list[Node], parent: _Call) -> None:
        runs = [list(run) for _, run in groupby(align(golden, actual), key=all)]
        for run in runs:
            if all(run[0]):
                for g, a in run:
                    assert g and a
                    self._visit(g, a, parent)
            else:
                self._gap([g for g, _ in run if g], [a for _, a in run if a], parent, last=run is runs[-1])

    def _gap(self, golden: list[Node], actual: list[Node], parent: _Call, last: bool) -> None:
        g_all, a_all = ([op for node in side for op in node.flat()] for side in (golden, actual))
        self.evidence.only_in_golden += [op.key for op in g_all]
        self.evidence.only_in_actual += [op.key for op in a_all]
        g, a = ([op for op in side if not is_kind(op, "casts")] for side in (g_all, a_all))
        parent.lone_golden += g
        parent.lone_actual += a
        parent.dtype = coarser(parent.dtype, *(v.dtype or "bool" for op in g_all + a_all for v in op.outputs))
        parent.swapped |= len(g) == len(a) == 1
        if g and a and not parent.chain and (last or len(g) == len(a) == 1):
            # No module's output will tell whether the two ways lead to the same result.
            call = replace(parent, chain=[a[-1].key], inputs=[], inner=[], spoiled=self._faulted)
            self._finish(g[-1], a[-1], call, parent)
            parent.swapped = False

    def _visit(self, golden: Node, actual: Node, parent: _Call) -> None:
        g, a = golden.operator, actual.operator
        call = _Call([*parent.chain, a.key], len(self.evidence.rows))
        if not a.key.startswith("Distributed."):  # a receiving buffer holds anything
            call.inputs = [self._input(a, pair, "input", parent) for pair in _pairs(g.inputs, a.inputs)]
        self.checked_inputs |= bool(call.inputs)
        weights = [self._input(a, pair, "parameter", parent) for pair in _pairs(g.parameters, a.parameters)]
        if wrong := next((row for row in weights if row.wrong), None):
            why = phrase("The two sides' weights differ by more than rounding, at {}: {}. Give both the same weights.")
            self._refuse(wrong, t(why, wrong.name, wrong.note))
            call.spoiled = True
        elif wrong := next((row for row in call.inputs if row.wrong), None):
            self._explain(wrong, parent)
            call.spoiled = True
        # Gradients depend on more than the dump shows as their inputs.
        call.spoiled |= self._faulted and (not call.inputs or a.direction != "forward")
        dtypes = (dtype for row in call.inputs + weights for dtype in (row.golden_dtype, row.actual_dtype))
        call.dtype = coarser("bool", *dtypes)
        self._children(golden.children, actual.children, call)
        self._finish(g, a, call, parent)

    def _row(self, operator: Operator, value: Value, role: _Role, found: Metrics, error: float = 0.0) -> Row:
        name = f"{operator.key}.{value.name}"
        return Row(**vars(found), name=name, operator=operator.key, role=role, where=self._where, input_error=error)

    def _chosen(self, operator: Operator, value: Value, found: Metrics, role: _Role) -> Tolerance | None:
        name = f"{operator.key}.{value.name}"
        if role != "output":
            return self._tolerances.named(name, role)
        return self._tolerances.chosen((name, operator.key), found.golden_dtype, found.actual_dtype)

    def _input(self, operator: Operator, pair: tuple[Value, Value], role: _Role, parent: _Call) -> Row:
        found = measure_values(*pair)
        dtypes = found.golden_dtype, found.actual_dtype
        limit = rounding(*dtypes)
        if role == "input" and not found.discrete:
            # Inside a module, undumped calls may have worked on it; outside, nothing has before the first output.
            base = default_tolerance(*dtypes, parent.dtype) if parent.chain else limit
            limit = self._ambient.including(*parent.inputs if not parent.spoiled else ()).widen(base)
        elif role == "input" and found.estimated and self.evidence.rows:
            limit = Tolerance(unequal=1)
        return self._row(operator, pair[1], role, rejudge(found, self._chosen(operator, pair[1], found, role) or limit))

    def _explain(self, row: Row, parent: _Call) -> None:
        """Account for an input that differs."""
        if self._overflow and row.nonfinite_differ and not only_infinities(row):
            self._report_overflow()
        if self._faulted or parent.spoiled or (self._overflow and row.nonfinite_differ):
            return
        if self._tie:
            self._faulted = True
            why = phrase("The two sides differ after a near-tie in {}, so what follows from {} on cannot be judged.")
            way = t("Feed both sides the same choices, or use an input without the tie.")
            self.evidence.refusals.append(sentences([t(why, self._tie, row.operator), way]))
        elif parent.chain:
            parent.stray = parent.stray or row
        elif lone := parent.lone_actual or parent.lone_golden:
            note = clauses([t("{} is wrong after it: {}", row.name, row.note), *_lone(parent)])
            self._blame(lone[-1], [lone[-1].key], note, "swapped", row)
        else:
            way = t("Give both the same inputs, or dump the call that makes it.") if self.evidence.rows else ""
            self._refuse(row, other_inputs(row, way))

    def _refuse(self, row: Row, refusal: str) -> None:
        self.evidence.rows.append(row)
        if not self._refused:
            self.evidence.advice.append("inputs")
            self.evidence.refusals.append(refusal)
        self._faulted = self._refused = True

    def _blame(self, operator: Operator, chain: list[str], note: str, kind: str, row: Row | None) -> None:
        if not self._refused:
            self.evidence.findings.append(self._finding(operator, chain, note, kind, row))
            self.places.append(len(self.evidence.rows))
        self._faulted = True

    def _finish(self, g: Operator, a: Operator, call: _Call, parent: _Call) -> None:
        self.golden_keys[a.key] = g.key
        pairs = [] if is_kind(a, "uninitialised") else _pairs(g.outputs, a.outputs)
        rows = [self._output(g, a, pair, call) for pair in pairs]
        wrong = next((row for row in rows if row.wrong), None)
        if self._follow_overflow(a, call, rows):
            rows = [replace(row, inherited=row.wrong and bool(self._carried[1:])) for row in rows]
        elif call.spoiled or (parent.stray and not call.inputs):
            # These may be most of a dump, and no report quotes their notes: a slice keeps only today's language.
            rows = [replace(row, inherited=row.wrong, note=row.note[:]) for row in rows]
        elif fault := self._fault(g, a, call, rows, wrong):
            lone = [key for key in _suspect(call) if key != a.key]
            note = clauses([fault[0], *_arguments(g, a), *_lone(call)])
            self._blame(a, call.chain + lone, note, fault[1], wrong or call.stray)
        elif stray := call.stray:
            why = t("{} differs ({}), though the output of {} around it agrees.", stray.name, stray.note, a.key)
            self.evidence.warnings.append(sentences([why, t("Check that the difference is meant.")]))
        else:
            self._accept(rows, parent)
        if missing := [name for name in _tensors(g.outputs) if pairs and name not in {v.name for v, _ in pairs}]:
            name = f"{a.key}.{missing[0]}"
            self.evidence.refusals.append(t("{} is in the golden only. Have both sides return it.", name))
        self.evidence.rows += rows
        parent.spoiled |= bool(parent.chain) and self._faulted and (call.spoiled or wrong is not None)
        parent.dtype = coarser(parent.dtype, call.dtype, *(row.actual_dtype for row in rows))

    def _follow_overflow(self, operator: Operator, call: _Call, rows: list[Row]) -> bool:
        """Whether the outputs are wrong only by an overflow that may yet be made good."""
        wrong = {len(self.evidence.rows) + index: row for index, row in enumerate(rows) if row.wrong}
        handed_on = self._overflow and (call.spoiled or (self._carried and self._carried[-1] >= call.start))
        if self._faulted or not rows:
            return False
        if handed_on and not wrong and call.spoiled:
            for index in self._carried:
                self.evidence.rows[index] = replace(self.evidence.rows[index], absorbed=True)
            self._carried = []
        elif handed_on and not all(map(only_infinities, wrong.values())):
            self._report_overflow()
            call.spoiled = True
        elif wrong and (handed_on or (not call.spoiled and all(map(leaves_range, wrong.values())))):
            if not (handed_on or self._carried):
                place, row = next(iter(wrong.items()))
                note = t("{}: {}", row.name.removeprefix(f"{operator.key}."), row.note)
                self._overflow = place, self._finding(operator, call.chain, note, "nonfinite", row)
            self._carried += wrong
            self._ambient = self._ambient.including(*rows)
            return True
        return False

    def _report_overflow(self) -> None:
        if self._overflow:
            self.places.append(self._overflow[0])
            self.evidence.findings.append(self._overflow[1])
        self._overflow, self._carried, self._faulted = None, [], True

    def _finding(self, operator: Operator, chain: list[str], note: str, kind: str, row: Row | None) -> Divergence:
        frames = [frame for frame in operator.frames if not any(part in frame for part in _PLUMBING)]
        return Divergence(operator.key, note, kind, self._where, chain, frames[:3], row)

    def _fault(
        self, g: Operator, a: Operator, call: _Call, rows: list[Row], wrong: Row | None
    ) -> tuple[str, str] | None:
        """What is wrong with an operator whose inputs agree, and the kind of advice that fits."""
        lone = call.lone_golden or call.lone_actual
        if wrong:
            kind = "swapped" if lone and kind_of(wrong) != "nonfinite" else kind_of(wrong)
            return t("{}: {}", wrong.name.removeprefix(f"{a.key}."), wrong.note), kind
        if call.stray and not any(row.matches for row in rows):
            return t("inside it, {}: {}", call.stray.name, call.stray.note), "swapped" if lone else "module"
        if (call.swapped or api(g) != api(a)) and rows and all(row.estimated for row in rows):
            return t("an operator is swapped, and statistics cannot show that the result is the same"), "swapped"
        return None

    def _accept(self, rows: list[Row], parent: _Call) -> None:
        parent.inner += rows
        if not self._faulted:
            self._ambient = self._ambient.including(*(row for row in rows if not row.discrete))
        self._tie = self._tie or next((row.name for row in rows if row.discrete and row.compared and row.unequal), None)

    def _output(self, g: Operator, a: Operator, pair: tuple[Value, Value], call: _Call) -> Row:
        found = measure_values(*pair)
        level = Level()
        if not call.spoiled:
            level = handed(a, call.inputs, found).including(*(row for row in call.inner if not row.discrete))
        if call.spoiled or found.estimated or not call.inputs or a.direction != "forward":
            level = level.including(self._ambient)
        limit = self._chosen(a, pair[1], found, "output")
        if limit is None and found.discrete:
            limit = Tolerance(unequal=self._ties(g, pair, found, call, level))
        elif limit is None:
            limit = level.widen(default_tolerance(found.golden_dtype, found.actual_dtype, call.dtype))
        return self._row(a, pair[1], "output", rejudge(found, limit), level.rel_l2)

    def _ties(self, g: Operator, pair: tuple[Value, Value], found: Metrics, call: _Call, level: Level) -> float:
        """The share of an integer or boolean output that near-ties explain."""
        if found.estimated:
            return float(any(not row.discrete for row in call.inputs))
        if not found.unequal or call.spoiled or not level.rel_l2:
            return 0.0
        if any(row.discrete and row.worst == found.worst and row.unequal == found.unequal for row in call.inner):
            return 1.0  # a call inside made it, and was judged
        if call.inputs and not call.inputs[0].discrete and not call.inputs[0].estimated:
            source = next(value for value in g.inputs if value.is_tensor)
            if (near := are_near_ties(g, source, call.inputs[0].max_abs, *pair)) is not None:
                return float(near)
        return tie_share(level, found)
