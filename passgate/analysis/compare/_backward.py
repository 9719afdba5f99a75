"""Judge the backward pass. Its entries pair as their forward calls did, and are taken in the order that they ran."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from passgate.analysis.compare._align import Node, align
from passgate.analysis.compare._allowance import Level, rms
from passgate.analysis.compare._ledger import Ledger, Role
from passgate.analysis.compare._rules import api, is_kind, rules
from passgate.analysis.compare._sources import Step, passed_on
from passgate.analysis.compare._values import Pair, measure_values, pairs, rejudge
from passgate.analysis.compare._walk import Walk
from passgate.analysis.compare.metrics import Metrics, measure
from passgate.analysis.compare.model import Row, Suspect, kind_of
from passgate.analysis.compare.names import Namer
from passgate.analysis.compare.tolerance import default_tolerance
from passgate.analysis.dumps.model import Operator, forward_key, tensors
from passgate.analysis.replay.call import NotReplayed
from passgate.analysis.replay.check import limits, unit
from passgate.analysis.replay.compute import Replay
from passgate.analysis.replay.dump import Judged, Replayer, returns_its_input
from passgate.analysis.tensors.dtypes import NAMES, is_float
from passgate.analysis.tensors.tensor import Tensor
from passgate.language import t

_MOST_HIDDEN = 16
_HIDDEN_ROUNDINGS = 2


def entries(operators: list[Operator], replayer: Replayer) -> list[Operator]:
    """Without those that repeat another."""
    found = ((entry, replayer.forward_of(entry)) for entry in operators if entry.direction != "forward")
    return [entry for entry, call in found if not (call and returns_its_input(call))]


def backward_chain(entry: Operator, chains: dict[str, list[str]]) -> list[str]:
    """msprobe's own parents of backward entries are wrong for a module that takes its tensors by keyword."""
    return [
        *(re.sub(r"\.forward(\.\d+)$", r".backward\1", key) for key in chains.get(forward_key(entry), [])[:-1]),
        entry.key,
    ]


@dataclass
class _Hidden:
    """A gradient that no entry records as its output, such as a batched product's. Both sides' are replayed."""

    entry: Operator
    golden: Replay
    actual: Replay
    scale: float

    @cached_property
    def metrics(self) -> Metrics | None:
        with suppress(NotReplayed):
            found = measure(Tensor.of(self.golden.whole() * self.scale), Tensor.of(self.actual.whole()))
            return found if found.compared == found.elements else None
        return None


class Backward:
    def __init__(self, ledger: Ledger, walk: Walk) -> None:
        self._ledger, self._walk = ledger, walk
        self.scale = 1.0  # of the actual's gradients, over the golden's
        self.partners: dict[str, Operator] = {}  # by the actual's key
        self._hidden: deque[_Hidden] = deque(maxlen=_MOST_HIDDEN)
        self._previous: Operator | None = None
        drift = rules().drift
        self._forward = Level(min(ledger.ambient.rel_l2, drift), min(ledger.ambient.element, 8 * drift))
        # With modules alone, a ReLU between two of them shows only by its zeros.
        dumped = ledger.actual.entries.values()
        clipped = (
            value.min == 0 and (value.max or 0) > 1
            for op in dumped
            for value in op.inputs
            if is_float(value.dtype or "")
        )
        self._hidden_kinks = all(op.is_module for op in dumped) and any(clipped)

    def run(self, golden: list[Operator], actual: list[Operator], names: tuple[Namer, Namer]) -> None:
        ledger = self._ledger
        partners = self.partners = dict(self._partners(golden, actual, names))
        self.scale = _loss_scale([(partners[a.key], a) for a in actual if a.key in partners])
        for entry in actual:
            chain = backward_chain(entry, self._walk.chains)
            if not (entry.key in partners and self._visit(partners[entry.key], entry, chain)):
                partners.pop(entry.key, None)
                ledger.alone(entry, chain)
            self._previous = entry if entry.direction == "backward" else self._previous
        paired = {entry.key for entry in partners.values()}
        self._check_absent([entry for entry in golden if entry.key not in paired], actual)

    def _partners(
        self, golden: list[Operator], actual: list[Operator], names: tuple[Namer, Namer]
    ) -> Iterator[tuple[str, Operator]]:
        if not self._walk.partners:  # only the backward pass was dumped
            sides = ([Node(op, name(op)) for op in side] for side, name in zip((golden, actual), names, strict=True))
            yield from ((a.operator.key, g.operator) for g, a in align(*sides) if g and a)
        by_call = {(forward_key(entry), entry.direction): entry for entry in golden}
        for entry in actual:
            call = self._walk.partners.get(forward_key(entry))
            if call and (partner := by_call.get((call.key, entry.direction))):
                yield entry.key, partner

    def _check_absent(self, lone: list[Operator], actual: list[Operator]) -> None:
        """A parameter that the gradient does not reach would never be trained."""
        ledger, calls = self._ledger, {g.key: key for key, g in self._walk.partners.items()}
        if lone and not actual:
            ledger.evidence.warnings.append(t("Only the golden has a backward pass. Dump the actual run's too."))
        if ledger.faulted or not any(entry.direction == "parameters_grad" for entry in actual):
            return
        for entry in lone:
            call = ledger.actual.entries.get(calls.get(forward_key(entry), ""))
            if (
                entry.direction == "parameters_grad"
                and call
                and call.parameters
                and any(v.max or v.min for v in entry.outputs)
            ):
                own = replace(entry, key=call.key.replace(".forward.", ".parameters_grad."))
                note = t("only the golden has this gradient. Look for a detach, or a frozen parameter")
                ledger.blame(own, backward_chain(own, self._walk.chains), note, "arguments", None)
                return

    def _visit(self, g: Operator, a: Operator, chain: list[str]) -> bool:
        """Returns whether they are a pair after all."""
        ledger, given = self._ledger, [pair for pair in pairs(g.inputs, a.inputs) if pair[0].name == pair[1].name]
        ledger.note_types(g, a)
        judged = [self._input(a, pair) for pair in given]
        inputs = [row for row, _ in judged]
        stray, maker = next(((row, maker) for row, maker in judged if row.wrong), (None, None))
        parent = self._walk.chains.get(forward_key(a), [])[-2:-1] or [""]
        if stray and not a.is_module and not maker and parent[0] in self._walk.reformed:
            return False
        if stray and not ledger.faulted:
            self._blame_maker(a, chain, stray, maker)
        for (value, _), row in zip(given, inputs, strict=True):
            ledger.sources.add(value, row)
        made = [(x, y) for x, y in pairs(g.outputs, a.outputs) if x.shape == y.shape or a.is_module]
        if not a.is_module and [v.shape for v in tensors(g.outputs)] != [v.shape for v in tensors(a.outputs)]:
            return False  # the two devices end the call with different nodes
        if a.direction == "parameters_grad" and api(g) != api(a):
            made = [(x, y) for x, y in made if x.shape == y.shape]
        self._outputs(g, a, Step(a, chain, inputs), made, spoiled=stray is not None)
        self._note_hidden(g, a)
        return True

    def _outputs(self, g: Operator, a: Operator, step: Step, made: list[Pair], spoiled: bool) -> None:
        ledger, replays = self._ledger, self._ledger.replays(g, a)
        faulted = ledger.faulted
        for pair in made:
            found, value = measure_values(*pair, self.scale), pair[1]
            judged = replays.get(value.name)
            if limit := ledger.chosen(a, value, found, "output"):
                row = ledger.row(a, value, "output", rejudge(found, limit), "tolerance")
            elif judged and (judged.check.wrong or not (spoiled or faulted)):
                row = ledger.replayed(a, value, found, judged)
                if not row.wrong and self._by_formula(a, pair, "output", found, step.inputs).wrong:
                    row = ledger.doubt_golden(g, pair[0], row)
            else:
                row = ledger.linked(a, pair, "output", found) or self._by_formula(a, pair, "output", found, step.inputs)
            if judged and judged.check.wrong and row.method == "replay":
                row = replace(row, inherited=not ledger.blame_kernel(a, step.chain, value, judged) and a.is_module)
            elif row.wrong and ledger.faulted:
                row = replace(row, inherited=True, note=row.note[:])
            elif row.wrong:
                ledger.blame(a, step.chain, t("{}: {}", value.name, row.note), kind_of(row), row)
                ledger.suspect(Suspect(a, ledger.actual.forward_of(a) or a, value, pair[0], limit=row.tolerance.rel_l2))
            step.outputs.append(replace(row, input_error=Level().including(*step.inputs).rel_l2))
        ledger.accept(step, made)
        ledger.evidence.rows += step.outputs

    def _input(self, entry: Operator, pair: Pair) -> tuple[Row, _Hidden | None]:
        """Also the hidden gradient that it should be, if any."""
        ledger, found = self._ledger, measure_values(*pair, self.scale)
        if limit := ledger.chosen(entry, pair[1], found, "input"):
            return ledger.row(entry, pair[1], "input", rejudge(found, limit), "tolerance"), None
        if linked := ledger.linked(entry, pair, "input", found):
            return linked, None
        for hidden in reversed(self._hidden) if found.golden_norm and not ledger.faulted else ():
            source = hidden.metrics if math.prod(hidden.actual.shape) == found.elements else None
            if source and math.isclose(source.golden_norm, found.golden_norm, rel_tol=1e-5):
                judged = passed_on(found, source, ledger.dtype, _HIDDEN_ROUNDINGS * hidden.actual.roundings)
                return ledger.row(entry, pair[1], "input", judged, "calls"), hidden
        return self._by_formula(entry, pair, "input", found, []), None

    def _by_formula(self, entry: Operator, pair: Pair, role: Role, found: Metrics, inputs: list[Row]) -> Row:
        """A gradient depends on the forward values too, and what is left where its terms cancel may be all rounding."""
        ledger = self._ledger
        near = [row for row in (*ledger.recent, *inputs) if ".backward" in row.name]
        level = self._forward.including(*near)
        if entry.direction == "parameters_grad":  # a sum over all samples, whose terms largely cancel
            level = replace(level, rel_l2=2 * level.rel_l2, element=2 * level.element)
        base = default_tolerance(found.golden_dtype, found.actual_dtype, ledger.dtype)
        limit = level.widen(base, rules().wide_drift)
        if self._hidden_kinks or (role == "output" and is_kind(entry, "kinked")):
            # Rounding takes a share of the inputs across the kink, and their gradients change altogether.
            limit = replace(limit, rel_l2=limit.rel_l2 + 2 * math.sqrt(self._forward.rel_l2), element=math.inf)
        step = max((unit(x) for x in (ledger.dtype, found.actual_dtype) if x in NAMES and is_float(x)), default=0.0)
        noise = step * max(map(rms, near[-4:]), default=0.0)
        if entry.direction == "parameters_grad":  # each element adds up the errors of its share of a gradient
            noise = 4 * step * max((row.golden_norm for row in near[-4:]), default=0.0) / math.sqrt(found.elements or 1)
        limit = replace(limit, absolute=noise * (rules().statistics if found.estimated else 1))
        return ledger.row(entry, pair[1], role, rejudge(found, limit), "formula")

    def _note_hidden(self, g: Operator, a: Operator) -> None:
        ledger = self._ledger
        golden_call, call = ledger.golden.forward_of(g) if ledger.golden else None, ledger.actual.forward_of(a)
        if a.is_module or ledger.faulted or not (ledger.golden and golden_call and call and g.inputs and a.inputs):
            return
        module = ledger.actual.entries.get(call.parent or "")
        if module and module.parameters and ledger.actual.only_call(module) is call:
            return  # the module's own entries show it
        with suppress(NotReplayed):
            sides = ledger.golden.known(golden_call), ledger.actual.known(call)
            for place in range(len(sides[1].plan.gradients)) if sides[1].plan.composite or sides[1].hides(a) else ():
                if all(hasattr(side.operands[place], "shape") for side in sides):
                    replays = (side.gradient(place, op.inputs[0]) for side, op in zip(sides, (g, a), strict=True))
                    self._hidden.append(_Hidden(a, next(replays), next(replays), self.scale))

    def _blame_maker(self, entry: Operator, chain: list[str], stray: Row, hidden: _Hidden | None) -> None:
        """A wrong gradient that no entry shows was made between this entry and the one before it."""
        ledger, chains = self._ledger, self._walk.chains
        before = backward_chain(self._previous, chains) if self._previous else []
        around = [key for key in chain[:-1] if key in before]
        maker = (
            hidden.entry
            if hidden
            else ledger.actual.entries.get(around[-1] if around else "") or self._previous or entry
        )
        if hidden and (call := ledger.actual.forward_of(maker)):
            judged = Judged(limits(hidden.actual, hidden.actual.types), hidden.actual, call, maker.inputs[0])
            ledger.suspect(Suspect(maker, call, maker.inputs[0], judged=judged))
        note = t("the gradient that reaches {} is wrong: {}", entry.key, stray.note)
        ledger.blame(maker, backward_chain(maker, chains), note, kind_of(stray), stray)


def _loss_scale(paired: list[tuple[Operator, Operator]]) -> float:
    """From the first gradient that both sides have. Unless that is one number, only a round factor is a scale."""
    for g, a in (pair for golden, actual in paired for pair in pairs(golden.inputs, actual.inputs)):
        if g.shape == a.shape and (found := measure_values(g, a)).golden_norm:
            ratio = (found.actual_norm or a.norm or 0) / found.golden_norm
            if not 0 < ratio < math.inf:
                break
            if found.elements == 1 and max(ratio, 1 / ratio) >= 2:
                return ratio
            factors = 2.0 ** round(math.log2(ratio)), float(f"{ratio:.1g}") if ratio > 8 else 1.0
            nearest = min(factors, key=lambda factor: abs(factor - ratio))
            return nearest if math.isclose(ratio, nearest, rel_tol=0.05) else 1.0
    return 1.0
