"""Walk two dumps' forward calls from block down to operator, and tell who makes error from who passes it on."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile, groupby

from passgate.analysis.compare._align import Node, align
from passgate.analysis.compare._allowance import Level, are_near_ties, handed, only_infinities, tie_share
from passgate.analysis.compare._arguments import Arguments, by_name, compare_arguments, on_tensors_of
from passgate.analysis.compare._held_overflow import HeldOverflow
from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._rules import api, is_kind, rules
from passgate.analysis.compare._sources import Step
from passgate.analysis.compare._values import Pair, are_other_masks, measure_values, pairs, rejudge, rounding
from passgate.analysis.compare._visit import Visit
from passgate.analysis.compare._weights import Weights
from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.compare.model import Row, Suspect, kind_of, other_inputs
from passgate.analysis.compare.tolerance import Tolerance, coarser, default_tolerance
from passgate.analysis.dumps.model import Operator, Value, tensors
from passgate.analysis.replay.call import NotReplayed
from passgate.analysis.replay.check import unit
from passgate.analysis.replay.dump import Judged, fingerprint
from passgate.analysis.replay.program import replay_calls
from passgate.language import clauses, listed, phrase, sentences, t


def _lone(call: Visit) -> list[str]:
    sides = ((t("the golden"), call.lone_golden), (t("the actual run"), call.lone_actual or call.lone_casts))
    return [t("only {} calls {}", side, listed(op.key for op in ops[:3])) for side, ops in sides if ops]


def _shapes(operator: Operator) -> list[tuple[int, ...] | None]:
    return [value.shape for value in tensors(operator.inputs + operator.outputs)]


def _first_lone(call: Visit) -> list[str]:
    """Of the calls on one side only, the first that makes NaN or +Inf, or else the first."""
    lone = call.lone_actual or call.lone_golden
    overflowing = [op for op in lone if any(not (value.max or 0) < math.inf for value in op.outputs)]
    return [op.key for op in (overflowing or lone)[:1]]


class Walk:
    def __init__(self, ledger: Ledger, golden: list[Operator]) -> None:
        self.partners: dict[str, Operator] = {}  # by the actual's key
        self.chains: dict[str, list[str]] = {}  # likewise, for every operator of the actual side
        self.reformed: set[str] = set()  # the keys of modules with other calls than the golden's; "" is the top
        self.replaced: set[str] = set()  # the keys of calls on one side only, where the other has calls in their place
        self.checked_inputs = False
        self._ledger, self._evidence = ledger, ledger.evidence
        self._has_calls = any(not op.is_module for op in golden)
        self._golden = golden
        self.weights = Weights(ledger, self._has_calls)
        self._last: Node | None = None
        self._tie: str | None = None
        self._held = HeldOverflow(ledger)

    def run(self, golden: list[Node], actual: list[Node]) -> None:
        self._last = actual[-1] if actual else None
        self._children(golden, actual, top := Visit([]))
        if top.stray and not self._ledger.faulted:  # no later call showed that the two ways lead to one result
            self._blame_lone(top.stray, top)
        self._note_form("", top)
        if self._held.carried:
            self._held.report()

    def _children(self, golden: list[Node], actual: list[Node], parent: Visit) -> None:
        aligned = align(golden, actual)
        lone = [(g or a, a is None) for g, a in aligned if not (g and a)]
        own = [(node.operator, is_golden) for node, is_golden in lone if node and not is_kind(node.operator, "casts")]
        parent.reformed, parent.two_sided = bool(own), len({is_golden for _, is_golden in own}) == 2
        parent.swapped = parent.two_sided and len(own) == 2
        # What one call changes, no other undoes. But a softmax ignores what is added to its rows.
        parent.single = len(own) == 1 and not own[0][0].is_module and not is_kind(own[0][0], "cancelling")
        runs = [list(run) for _, run in groupby(aligned, key=all)]
        for run in runs:
            if not all(run[0]):
                self._gap([g for g, _ in run if g], [a for _, a in run if a], parent, last=run is runs[-1])
                continue
            for g, a in run:
                assert g and a
                self._visit(g, a, parent)

    def _note_form(self, key: str, call: Visit, opaque: bool = False) -> None:
        """`opaque` if one side's calls are not dumped at all, as those of a fused kernel may not be."""
        if call.reformed:
            self.reformed.add(key)
        if opaque or call.two_sided:
            self.replaced.update(op.key for op in call.lone_golden + call.lone_actual)

    def _alone(self, node: Node, chain: list[str]) -> bool:
        self.chains[node.operator.key] = chain = [*chain, node.operator.key]
        wrong = [self._alone(child, chain) for child in node.children]
        return self._ledger.alone(node.operator, chain) or any(wrong)

    def _gap(self, golden: list[Node], actual: list[Node], parent: Visit, last: bool | None) -> None:
        """`last` is None for two calls that are no pair after all."""
        g_all, a_all = ([op for node in side for op in node.flat()] for side in (golden, actual))
        self._evidence.only_in_golden += [op.key for op in g_all]
        self._evidence.only_in_actual += [op.key for op in a_all]
        g, a = ([op for op in side if not is_kind(op, "casts")] for side in (g_all, a_all))
        parent.lone_golden += g
        parent.lone_actual += a
        parent.lone_casts += [op for op in a_all if is_kind(op, "casts")]
        # A type that nothing computes in explains no error.
        parent.dtype = coarser(parent.dtype, *(v.dtype or "bool" for op in g + a for v in op.outputs))
        self._ledger.note_types(*g, *a)
        wrong = [self._alone(node, parent.chain) for node in actual]
        parent.spoiled |= any(wrong) and bool(parent.chain)
        swap = len(g) == len(a) == 1 and _shapes(g[0]) == _shapes(a[0])
        if g and a and not parent.chain and last is not None and (last or swap):
            # No module's output will tell whether the two ways lead to the same result.
            call = replace(parent, chain=[a[-1].key], inputs=[], inner=[], spoiled=self._ledger.faulted, stray=None)
            parent.stray, parent.reformed = None, not last  # its result decides
            self._finish(Node(g[-1]), Node(a[-1]), call, parent, own=False)

    def _visit(self, golden: Node, actual: Node, parent: Visit) -> None:
        g, a, ledger = golden.operator, actual.operator, self._ledger
        call = Visit([*parent.chain, a.key], len(self._evidence.rows))
        # A receiving buffer holds anything.
        given = [] if a.key.startswith("Distributed.") else pairs(g.inputs, a.inputs)
        given = [pair for pair in given if not (a.is_module and are_other_masks(*pair))]
        stored = self._stored(a)
        call.inputs = [self._input(a, pair, parent, pair[1].name in stored) for pair in given]
        wrong = next((row for row in call.inputs if row.wrong), None)
        parent.unlinked = max([parent.unlinked, *(row.rel_l2 for row in call.inputs if row.method != "calls")])
        # Before any call of one side's own, a wrong input at the top is the model's.
        doubtful = (
            parent.reformed
            and not parent.single
            and bool(parent.chain or parent.lone_actual or parent.lone_golden or stored)
        )
        if wrong and doubtful and not a.is_module and not (self._held.finding or self._tie):
            self._note_stray(wrong, parent)
            return self._gap([golden], [actual], parent, None)
        if not (wrong or parent.chain) and (a.is_module or stored or actual is self._last):
            parent.stray = None  # the two ways have met again
        self.checked_inputs |= bool(call.inputs)
        for (value, _), row in zip(given, call.inputs, strict=True):
            if row.role == "parameter" and not parent.spoiled:
                self.weights.add(a, call.chain, value, row)
            if a.is_module:
                ledger.sources.add(value, row)
        if wrong and wrong.role == "input":
            self._explain(wrong, parent, a)
        weights = self.weights.of_module(golden, a, call)
        call.spoiled = wrong is not None or any(row.wrong for row in weights) or (ledger.faulted and not call.inputs)
        dtypes = (dtype for row in call.inputs + weights for dtype in (row.golden_dtype, row.actual_dtype))
        call.dtype = coarser("bool", *dtypes)
        if not is_kind(a, "casts"):
            ledger.note_types(g, a)
        self._children(golden.children, actual.children, call)
        self.weights.settle_idle(a, call)
        self._finish(golden, actual, call, parent)
        return self._note_form(a.key, call, opaque=not (golden.children and actual.children))

    def _note_stray(self, row: Row, parent: Visit) -> None:
        if not parent.stray:
            lone = parent.lone_actual or parent.lone_golden
            parent.stray, parent.before = row, lone[-1] if lone else self._ledger.actual.entries[row.operator or ""]

    def _blame_lone(self, row: Row, top: Visit) -> None:
        self._note_stray(row, top)
        assert top.before and top.stray
        note = clauses([t("{} is wrong after it: {}", top.stray.name, top.stray.note), *_lone(top)])
        self._ledger.blame(top.before, [top.before.key], note, "swapped", top.stray)

    def _stored(self, call: Operator) -> set[str]:
        """The names of the inputs that are weights or buffers."""
        named = {} if call.is_module else by_name(call, self._ledger.actual.catalogue)
        # In training, each call adds its own batch to the running statistics.
        stored = [name for name in rules().stored if not (name.startswith("running") and named.get("training"))]
        return {value.name for name in stored if isinstance(value := named.get(name), Value)}

    def _input(self, operator: Operator, pair: Pair, parent: Visit, stored: bool) -> Row:
        ledger, found = self._ledger, measure_values(*pair)
        if limit := ledger.chosen(operator, pair[1], found, "input"):
            return ledger.row(operator, pair[1], "input", rejudge(found, limit), "tolerance")
        if linked := ledger.linked(operator, pair, "input", found):
            return linked
        dtypes = found.golden_dtype, found.actual_dtype
        limit = rounding(*dtypes)
        if stored and not (found.estimated or found.discrete):
            # An undumped call may have made it, as weight_norm does.
            limit = replace(Tolerance.of(3 * unit(coarser(*dtypes, ledger.dtype))), absolute=limit.absolute)
            return ledger.row(operator, pair[1], "parameter", rejudge(found, limit), "tolerance")
        if not found.discrete:
            # Inside a module, undumped calls may have worked on it; outside, nothing has before the first output.
            worked = parent.chain or (parent.inner and (parent.reformed or not self._has_calls))
            base = default_tolerance(*dtypes, parent.dtype) if worked else limit
            near = Level().including(*ledger.recent, *parent.inner) if self._has_calls else ledger.ambient
            level = near.including(*parent.inputs if not parent.spoiled else ())
            level = level.including(ledger.ambient) if found.estimated or self._held.finding else level
            limit = level.widen(base, rules().wide_drift)
        elif found.estimated and self._evidence.rows:
            limit = Tolerance(unequal=1)
        return ledger.row(operator, pair[1], "input", rejudge(found, limit), "formula")

    def _explain(self, row: Row, parent: Visit, operator: Operator) -> None:
        """Account for an input that differs."""
        ledger = self._ledger
        if self._held.finding and row.nonfinite_differ and not only_infinities(row):
            self._held.report()
        if ledger.faulted or parent.spoiled or (self._held.finding and row.nonfinite_differ):
            return
        if self._tie:
            ledger.faulted = True
            why = phrase("The two sides differ after a near-tie in {}, so what follows from {} on cannot be judged.")
            way = t("Feed both sides the same choices, or use an input without the tie.")
            self._evidence.refusals.append(sentences([t(why, self._tie, row.operator), way]))
        elif parent.chain:
            same_form = not (row.estimated or row.layout or row.status == "shape_mismatch" or row.discrete)
            certain = same_form and (row.method == "calls" or self._has_calls)
            if not parent.certain and (certain or not parent.stray):
                parent.stray, parent.certain = row, certain
        elif parent.lone_actual or parent.lone_golden:
            self._blame_lone(row, parent)
        elif row.method == "calls":
            note = t(
                "{} is not the result that the golden passes here: {}",
                row.name.removeprefix(f"{operator.key}."),
                row.note,
            )
            ledger.blame(operator, [operator.key], note, "swapped", row)
        else:
            way = t("Give both the same inputs, or dump the call that makes it.") if self._evidence.rows else ""
            self._evidence.rows.append(row)
            ledger.refuse(other_inputs(row, way))

    def _finish(self, golden: Node, actual: Node, call: Visit, parent: Visit, own: bool = True) -> None:
        """Without `own`, the two are different calls, and the actual one has had its replay."""
        g, a, ledger = golden.operator, actual.operator, self._ledger
        self.partners[a.key], self.chains[a.key] = g, call.chain
        made = [] if is_kind(a, "uninitialised") else pairs(g.outputs, a.outputs)
        arguments = compare_arguments(g, a, ledger.actual.catalogue, ledger.dtype) if own else Arguments([], None)
        replays = ledger.replays(g, a) if own else {}
        # A right replay speaks for the golden too, if that is the same call.
        same = arguments.matter is False and len(call.inputs) == len(tensors(g.inputs)) == len(tensors(a.inputs))
        if own and call.reformed and not (call.spoiled or replays):
            replays, same = self._by_golden_calls(golden, actual), True
        rows = [self._output(g, a, pair, call, replays.get(pair[1].name), same) for pair in made]
        wrong = next((row for row in rows if row.wrong), None)
        suspect = self._suspect(a, made, rows, replays)
        # Among other calls, plain arithmetic may serve another end than its partner does.
        chance = (
            own and parent.reformed and not a.is_module and (not a.key.startswith("Functional.") or api(a) == "pad")
        )
        if suspect.judged and suspect.wanted and not call.reformed:
            ledger.blame_kernel(a, call.chain, suspect.wanted, suspect.judged)
        elif arguments.matter and not (chance or call.spoiled or all(row.method == "tolerance" for row in rows)):
            rows[0] = wrong = replace(rows[0], status="mismatch", method="arguments", note=clauses(arguments.notes))
            ledger.blame(a, call.chain, wrong.note, "arguments", wrong)
            with suppress(NotReplayed):
                suspect = replace(suspect, judged=ledger.actual.judge(on_tensors_of(a, g)).get(made[0][1].name))
            ledger.suspect(suspect)
        elif self._held.follow(a, call, rows):
            rows = [replace(row, inherited=row.wrong and bool(self._held.carried[1:])) for row in rows]
        elif call.spoiled or (parent.stray and not call.inputs):
            # These may be most of a dump, and no report quotes their notes: a slice keeps only today's language.
            rows = [replace(row, inherited=row.wrong, note=row.note[:]) for row in rows]
        elif wrong and chance and arguments.matter is not False:
            self._note_stray(wrong, parent)
            rows = []
        elif fault := self._fault(g, a, call, rows, wrong):
            lone = [key for key in _first_lone(call) if key != a.key]
            note = clauses([fault[0], *arguments.notes, *_lone(call)])
            ledger.blame(a, call.chain + lone, note, fault[1], wrong or call.stray)
            ledger.suspect(suspect)
        else:
            self._accept(Step(a, call.chain, call.inputs, rows, bool(actual.children)), made, call, parent)
        self._check_absent(g, a, made)
        self._evidence.rows += rows
        parent.spoiled |= bool(parent.chain) and ledger.faulted and (call.spoiled or call.certain or wrong is not None)
        if not is_kind(a, "casts"):
            parent.dtype = coarser(parent.dtype, call.dtype, *(row.actual_dtype for row in rows))

    @staticmethod
    def _suspect(a: Operator, made: list[Pair], rows: list[Row], replays: dict[str, Judged]) -> Suspect:
        """The output to test: one that its replay contradicts, or else the first that is wrong, or else the first."""
        found = []
        for (golden, value), row in zip(made, rows, strict=True):
            judged = replays[value.name] if row.method == "replay" and replays[value.name].check.wrong else None
            found.append((not judged, not row.wrong, Suspect(a, a, value, golden, judged, row.tolerance.rel_l2)))
        return min(found, key=lambda item: item[:2])[2] if found else Suspect(a, a)

    def _accept(self, step: Step, made: list[Pair], call: Visit, parent: Visit) -> None:
        if (stray := call.stray) and not call.two_sided:
            why = t(
                "{} differs ({}), though the output of {} around it agrees.", stray.name, stray.note, call.chain[-1]
            )
            self._evidence.warnings.append(sentences([why, t("Check that the difference is meant.")]))
        parent.inner += step.outputs
        self._ledger.accept(step, made)
        ties = (row.name for row in step.outputs if row.discrete and row.compared and row.unequal)
        self._tie = self._tie or next(ties, None)

    def _by_golden_calls(self, golden: Node, actual: Node) -> dict[str, Judged]:
        g, a, ledger = golden.operator, actual.operator, self._ledger
        with suppress(NotReplayed):
            given = pairs(g.inputs, a.inputs) + pairs(g.parameters, a.parameters)
            return replay_calls(list(golden.flat()), list(actual.flat()), given, ledger.actual.catalogue, ledger.dtype)
        return {}

    def _check_absent(self, g: Operator, a: Operator, made: list[Pair]) -> None:
        """An output that no later module takes may be absent, as the weights are from fused attention."""
        paired = {value.name for value, _ in made}
        for value in (value for value in tensors(g.outputs) if made and value.name not in paired):
            lacking = t("{} is in the golden only. Have both sides return it.", f"{a.key}.{value.name}")
            later = dropwhile(lambda op: op is not g, self._golden)
            taken = (v for op in later if op.is_module and op is not g for v in op.inputs)
            if value is tensors(g.outputs)[0] or any(
                v.norm == value.norm and fingerprint(v) == fingerprint(value) for v in taken
            ):
                self._evidence.refusals.append(lacking)
            elif self._last and a is self._last.operator:
                self._evidence.warnings.append(lacking)

    def _fault(
        self, g: Operator, a: Operator, call: Visit, rows: list[Row], wrong: Row | None
    ) -> tuple[str, str] | None:
        """What is wrong with an operator whose inputs agree, and the kind of advice that fits."""
        lone = call.lone_golden or call.lone_actual
        if wrong:
            kind = "swapped" if lone and kind_of(wrong) != "nonfinite" else kind_of(wrong)
            return t("{}: {}", wrong.name.removeprefix(f"{a.key}."), wrong.note), kind
        if call.stray and (call.certain or not any(row.matches or (row.estimated and call.two_sided) for row in rows)):
            return t("inside it, {}: {}", call.stray.name, call.stray.note), "swapped" if lone else "module"
        if (call.swapped or (api(g) != api(a) and not call.reformed)) and rows and all(row.estimated for row in rows):
            return t("an operator is swapped, and statistics cannot show that the result is the same"), "swapped"
        return None

    def _output(self, g: Operator, a: Operator, pair: Pair, call: Visit, judged: Judged | None, same: bool) -> Row:
        ledger, found, value = self._ledger, measure_values(*pair), pair[1]
        level = Level()
        if not call.spoiled:
            level = handed(a, call.inputs, found).including(*(row for row in call.inner if not row.discrete))
        if call.spoiled or found.estimated or not call.inputs:
            level = level.including(ledger.ambient)
        clean = not (call.spoiled or (found.discrete and found.unequal) or found.nonfinite_differ or found.saturated)
        # Statistics understate the error handed in, which a narrow type anywhere before may have made.
        dtype = ledger.dtype if found.estimated else call.dtype
        formula = level.widen(default_tolerance(found.golden_dtype, found.actual_dtype, dtype))
        if limit := ledger.chosen(a, value, found, "output"):
            row = ledger.row(a, value, "output", rejudge(found, limit), "tolerance")
        elif judged and (judged.check.wrong or (same and clean)):
            row = ledger.replayed(a, value, found, judged)
            if not row.wrong and rejudge(found, formula).wrong:
                row = ledger.doubt_golden(g, pair[0], row)
        elif a.is_module and clean and (linked := ledger.linked(a, pair, "output", found)):
            return linked
        else:
            limit = Tolerance(unequal=self._ties(g, pair, found, call, level)) if found.discrete else formula
            row = ledger.row(a, value, "output", rejudge(found, limit), "formula")
        return replace(row, input_error=level.rel_l2)

    def _ties(self, g: Operator, pair: Pair, found: Metrics, call: Visit, level: Level) -> float:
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
