"""Compare msprobe dumps: pair steps and ranks, walk each pair, and check that it reaches the final output."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from passgate.analysis.compare._accuracy import check_accuracy
from passgate.analysis.compare._align import Node, tree, unwrapped
from passgate.analysis.compare._alone import check_alone
from passgate.analysis.compare._backward import Backward, entries
from passgate.analysis.compare._ledger import Ledger
from passgate.analysis.compare._rules import api, is_kind
from passgate.analysis.compare._walk import Walk
from passgate.analysis.compare.model import Divergence, Evidence, Row
from passgate.analysis.compare.names import Namer, Renames, namers
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.dumps.model import Dump, Operator, forward_key, tensors
from passgate.analysis.dumps.read import read_construct, read_dumps
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.replay.dump import Replayer
from passgate.analysis.tensors.dtypes import is_float
from passgate.errors import InputError, near_miss
from passgate.language import phrase, sentences, t

_Place = tuple[int, int]


@dataclass(frozen=True)
class Settings:
    tolerances: Tolerances
    final: str | None
    renames: Renames
    catalogue: Catalogue


def compare_dumps(golden: Path | None, actual: Path, settings: Settings) -> Evidence:
    total = Evidence()
    ledgers: Iterable[tuple[Dump, Ledger]]
    if golden:
        ledgers = ((a, _walk(g, a, settings)) for g, a in _paired(read_dumps(golden), read_dumps(actual), total))
    else:
        dumps = (dump for dump in read_dumps(actual) if dump.operators)
        ledgers = ((dump, check_alone(dump, settings.tolerances, settings.catalogue)) for dump in dumps)
    ranked: list[tuple[tuple[int, bool, int], Divergence]] = []
    for a, ledger in ledgers:
        found = ledger.evidence
        # A collective's result goes wrong on every rank when one rank hands it a wrong input.
        ranked += [
            ((a.step or 0, finding.name.startswith("Distributed."), place), finding)
            for place, finding in zip(ledger.places, found.findings, strict=True)
        ]
        found.refusals = [t("{} ({})", reason, a.label) for reason in found.refusals]
        for name in ("rows", "refusals", "warnings", "advice", "notes", "only_in_golden", "only_in_actual"):
            getattr(total, name).extend(getattr(found, name))
        total.suspects |= found.suspects
        total.final = found.final or total.final
    total.findings = [finding for _, finding in sorted(ranked, key=lambda item: item[0])]
    way = t("Give a part of a module's path on the golden side, or an operator's name.")
    total.warnings += [sentences([t("The golden has no '{}' to map.", name), way]) for name in settings.renames.unused]
    return total


def _by_place(dumps: list[Dump], steps: bool, ranks: bool) -> dict[_Place, Dump]:
    places: dict[_Place, Dump] = {}
    for dump in dumps:
        place = (dump.step or 0) * steps, (dump.rank or 0) * ranks
        if (other := places.get(place)) and other.operators and dump.operators:
            why = t("{} and {} are the same step, with no rank to tell them apart.", other.folder, dump.folder)
            raise InputError(sentences([why, t("They may be from two runs: give one of the two folders.")]))
        places[place] = other if other and other.operators else dump
    return places


def _paired(golden: list[Dump], actual: list[Dump], evidence: Evidence) -> list[tuple[Dump, Dump]]:
    # Where each side has just one step, or one rank, the user has chosen the pair.
    steps = any(len({dump.step for dump in side}) > 1 for side in (golden, actual))
    ranks = any(len({dump.rank or 0 for dump in side}) > 1 for side in (golden, actual))
    g_places, a_places = _by_place(golden, steps, ranks), _by_place(actual, steps, ranks)
    pairs = []
    for place in sorted(g_places.keys() | a_places.keys()):
        g, a = g_places.get(place), a_places.get(place)
        if g and a and g.operators and a.operators:
            pairs.append((g, a))
        elif g and g.operators:
            way = t("Dump it too, or give only the steps and ranks that both sides have.")
            evidence.refusals.append(sentences([t("The actual side has nothing for {}.", g.folder), way]))
        elif a and a.operators:
            evidence.warnings.append(t("{} has no golden, and was not compared. Dump the golden side's too.", a.folder))
        else:
            empty = phrase("{} is empty, and was left out. Check the dump's step and rank settings.")
            evidence.warnings += [t(empty, dump.folder) for dump in (g, a) if dump]
    return pairs


def _without_loss_scale(dump: Dump) -> Dump:
    """Leave out the calls that multiply the loss, so that the loss itself is the final output."""
    operators = dump.operators
    at = next((n for n, op in enumerate(operators) if op.direction == "backward"), 0)
    first, sizes = operators[at], [math.prod(value.shape or ()) for value in tensors(operators[at].outputs)]
    if not at or api(first) not in ("mul", "rmul") or sizes != [1] or operators[at - 1].key != forward_key(first):
        return dump
    if (first.outputs[0].max or 0) < 2 * (next((value.max for value in first.inputs), 0) or 1):
        return dump
    start = at - 1
    while start and (is_kind(operators[start - 1], "casts") or not tensors(operators[start - 1].inputs)):
        start -= 1  # a GradScaler makes its factor here
    return replace(dump, operators=operators[:start] + operators[at + 1 :])


def _phases(dump: Dump, name: Namer, others: set[str]) -> list[list[Node]]:
    """The forward calls before the backward pass, within it (later micro-batches, recomputation) and after it."""
    places = [n for n, op in enumerate(dump.operators) if op.direction != "forward"] or [len(dump.operators)]
    spans = dump.operators[: places[0]], dump.operators[places[0] : places[-1]], dump.operators[places[-1] :]
    return [unwrapped(tree([op for op in span if op.direction == "forward"], name), others) for span in spans]


def _walk(golden: Dump, actual: Dump, settings: Settings) -> Ledger:
    replayers = Replayer(golden, settings.catalogue), Replayer(actual, settings.catalogue)
    # Sides dumped at different levels are compared at the level that they share.
    shared = {op.is_module for op in golden.operators} & {op.is_module for op in actual.operators}
    golden, actual = _without_loss_scale(golden), _without_loss_scale(actual)
    if golden.level != actual.level:
        golden, actual = (
            replace(d, operators=[op for op in d.operators if op.is_module in shared]) for d in (golden, actual)
        )
    ledger = Ledger(settings.tolerances, actual.label, replayers[1], replayers[0])
    if not shared:
        ledger.evidence.refusals.append(t("One side holds modules and the other API calls. Dump both at one level."))
        return ledger
    names = namers(golden.operators, actual.operators, settings.renames)
    g_paths, a_paths = (
        {name(op) for op in d.operators if op.is_module} for d, name in zip((golden, actual), names, strict=True)
    )
    g_phases, a_phases = _phases(golden, names[0], a_paths), _phases(actual, names[1], g_paths)
    walk = Walk(ledger, golden.operators)
    walk.run(g_phases[0], a_phases[0])
    finals = _last_results(ledger)
    walk.run(g_phases[1], a_phases[1])
    backward = Backward(ledger, walk)
    g_entries, a_entries = entries(golden.operators, replayers[0]), entries(actual.operators, replayers[1])
    backward.run(g_entries, a_entries, names)
    walk.run(g_phases[2], a_phases[2])
    walk.weights.conclude(trained=bool(actual.step and a_entries))
    if backward.scale != 1:
        ledger.evidence.notes.append(t("The gradients were allowed a loss scale of {:g}.", backward.scale))
    heads = [[op for node in phases[0] for op in node.flat()] for phases in (g_phases, a_phases)]
    partners = {key: op.key for key, op in (walk.partners | backward.partners).items()}
    lasts = _last(heads[0] or g_entries), _last(heads[1] or a_entries)
    rows = _check_final(ledger.evidence, partners, lasts, _left_out(golden) or _left_out(actual), settings.final)
    finals = rows if settings.final and not all(row.discrete for row in rows) else finals + rows
    ledger.evidence.refuse_nonfinite(finals + [row for row in ledger.evidence.rows if ".parameters_grad." in row.name])
    if not ledger.faulted:
        check_accuracy(ledger, finals)
    _add_cautions(ledger.evidence, walk, golden, actual)
    return ledger


def _last_results(ledger: Ledger) -> list[Row]:
    """Those of the last module, and the last that are floats. A loss or an argmax after them may hide their error."""
    rows = [row for row in ledger.evidence.rows if row.role == "output" and row.paired and not row.discrete]
    modules = [row for row in rows if row.name.startswith(("Module.", "Cell."))]
    large = [row for row in rows if row.elements > 1]
    return [row for row in rows if row.operator in {each[-1].operator for each in (rows, modules, large) if each}]


def _last(operators: list[Operator]) -> Operator | None:
    return next((op for op in reversed(operators) if tensors(op.outputs) and not is_kind(op, "casts")), None)


def _left_out(dump: Dump) -> str | None:
    """The last module that ran, if the dump's scope ended before it."""
    ran = [key for key in read_construct(dump.folder) if key.startswith(("Module.", "Cell.")) and ".forward." in key]
    dumped = {op.key for op in dump.operators if op.is_module}
    return ran[-1] if ran and dumped and ran[-1] not in dumped else None


def _check_final(
    evidence: Evidence,
    partners: dict[str, str],
    lasts: tuple[Operator | None, Operator | None],
    left_out: str | None,
    final: str | None,
) -> list[Row]:
    """Returns the rows of the final output."""
    rows = [row for row in evidence.rows if row.role == "output" and row.paired]
    if final:
        patterns = (final, f"{final}.*", f"*.{final}.*")
        rows = [row for row in rows if any(fnmatchcase(row.name, pattern) for pattern in patterns)][-1:]
        uncovered = None if rows else final
    else:
        compared, (g, a) = {partners.get(row.operator or "") for row in rows}, lasts
        rows = [row for row in rows if a and row.operator == a.key]
        uncovered = (g.key if g and g.key not in compared else a.key if a and not rows else None) or left_out
    if uncovered:
        hint = near_miss(uncovered, partners) if final else ""
        why = t("The final output is not covered: {} is not dumped on both sides.", uncovered)
        way = t("Dump up to the last operator, post-processing included, or name the final one with --final NAME.")
        evidence.refusals.append(sentences([why, way]) + hint)
    elif any(row.estimated for row in rows):
        evidence.advice.append("statistics")
        why = t("The final output has statistics alone, which cannot prove a match. Dump with task `tensor`.")
        evidence.refusals.append(why)
    elif rows:
        evidence.final = rows[-1].operator
    return rows


def _matters(lone: Operator) -> bool:
    """Casts differ with the types, and the making of masks with the kind of attention."""
    floats = (v for v in lone.inputs if is_float(v.dtype or "") and (v.shape != () or not v.max == v.min == 0))
    return not is_kind(lone, "casts") and (lone.is_module or any(floats))


def _add_cautions(evidence: Evidence, walk: Walk, golden: Dump, actual: Dump) -> None:
    modules = [op.key for op in actual.operators if op.is_module and op.direction == "forward"]
    if 2 * (count := sum(key in walk.partners for key in modules)) < len(modules) - 1:
        why = t("Only {} of the actual run's {} modules have a partner.", count, len(modules))
        evidence.warnings.append(sentences([why, t("Pair their names with --map GOLDEN=ACTUAL.")]))
    if evidence.findings or evidence.refusals:
        return
    if not walk.checked_inputs:
        evidence.warnings.append(t("No input was dumped, so the inputs were not checked. Dump with data_mode `all`."))
    if count := sum(row.estimated for row in evidence.rows):
        evidence.warnings.append(t("{} outputs have statistics alone. Dump their tensors to prove them too.", count))
    if count := len(walk.reformed):
        evidence.notes.append(
            t("Where the two sides make different calls, their results were compared (modules: {}).", count)
        )
    sides = (t("the golden"), golden, evidence.only_in_golden), (t("the actual run"), actual, evidence.only_in_actual)
    for side, dump, names in sides:
        keys = set(names) - walk.replaced
        if lone := [op.key for op in dump.operators if op.key in keys and _matters(op)]:
            why = t("Only {} calls {} ({} such in all), though the results agree.", side, lone[0], len(lone))
            evidence.warnings.append(sentences([why, t("Check that the difference is meant.")]))
