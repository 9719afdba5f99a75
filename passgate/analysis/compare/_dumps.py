"""Compare msprobe dumps: pair steps and ranks, walk each pair, and check that it reaches the final output."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from passgate.analysis.compare._align import tree
from passgate.analysis.compare._rules import is_kind, rules
from passgate.analysis.compare._walk import Walk
from passgate.analysis.compare.model import Divergence, Evidence
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.dumps.model import Dump, Operator
from passgate.analysis.dumps.read import read_construct, read_dumps
from passgate.errors import InputError, near_miss
from passgate.language import phrase, sentences, t

_Place = tuple[int, int]


def compare_dumps(golden: Path, actual: Path, tolerances: Tolerances, final: str | None) -> Evidence:
    total = Evidence()
    ranked: list[tuple[tuple[int, bool, int], Divergence]] = []
    for g, a in _paired(read_dumps(golden), read_dumps(actual), total):
        walk = _walk(g, a, tolerances, final)
        found = walk.evidence
        # A collective's result goes wrong on every rank when one rank hands it a wrong input.
        ranked += [
            ((a.step or 0, finding.name.startswith("Distributed."), place), finding)
            for place, finding in zip(walk.places, found.findings, strict=True)
        ]
        found.refusals = [t("{} ({})", reason, a.label) for reason in found.refusals]
        for name in ("rows", "refusals", "warnings", "advice", "only_in_golden", "only_in_actual"):
            getattr(total, name).extend(getattr(found, name))
        total.final = found.final or total.final
    total.findings = [finding for _, finding in sorted(ranked, key=lambda item: item[0])]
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


def _walk(golden: Dump, actual: Dump, tolerances: Tolerances, final: str | None) -> Walk:
    # Sides dumped at different levels are compared at the level that they share.
    shared = {op.is_module for op in golden.operators} & {op.is_module for op in actual.operators}
    if golden.level != actual.level:
        golden, actual = (
            replace(d, operators=[op for op in d.operators if op.is_module in shared]) for d in (golden, actual)
        )
    walk = Walk(tolerances, actual.label)
    walk.run(tree(golden.operators), tree(actual.operators))
    if not shared:
        walk.evidence.refusals.append(t("One side holds modules and the other API calls. Dump both at one level."))
        return walk
    _check_final(walk, golden, actual, final)
    _add_cautions(walk, golden, actual)
    return walk


def _last(dump: Dump) -> Operator | None:
    results = [op for op in dump.operators if any(value.is_tensor for value in op.outputs) and not is_kind(op, "casts")]
    return next((op for op in reversed(results) if op.direction == "forward"), results[-1] if results else None)


def _left_out(dump: Dump) -> str | None:
    """The last module that ran, if the dump's scope ended before it."""
    ran = [key for key in read_construct(dump.folder) if key.startswith(("Module.", "Cell.")) and ".forward." in key]
    dumped = {op.key for op in dump.operators if op.is_module}
    return ran[-1] if ran and dumped and ran[-1] not in dumped else None


def _check_final(walk: Walk, golden: Dump, actual: Dump, final: str | None) -> None:
    evidence = walk.evidence
    rows = [row for row in evidence.rows if row.role == "output"]
    if final:
        patterns = (final, f"{final}.*", f"*.{final}.*")
        rows = [row for row in rows if any(fnmatchcase(row.name, pattern) for pattern in patterns)][-1:]
        uncovered = None if rows else final
    else:
        actual_keys = {g: a for a, g in walk.golden_keys.items()}
        compared = {row.operator for row in rows}
        g, a = _last(golden), _last(actual)
        rows = [row for row in rows if a and row.operator == a.key]
        uncovered = g.key if g and actual_keys.get(g.key) not in compared else a.key if a and not rows else None
        uncovered = uncovered or _left_out(golden) or _left_out(actual)
    if uncovered:
        hint = near_miss(uncovered, walk.golden_keys) if final else ""
        why = t("The final output is not covered: {} is not dumped on both sides.", uncovered)
        way = t("Dump up to the last operator, post-processing included, or name the final one with --final NAME.")
        evidence.refusals.append(sentences([why, way]) + hint)
    elif any(row.estimated for row in rows):
        evidence.advice.append("statistics")
        why = t("The final output has statistics alone, which cannot prove a match. Dump with task `tensor`.")
        evidence.refusals.append(why)
    elif rows:
        evidence.final = rows[-1].operator


def _add_cautions(walk: Walk, golden: Dump, actual: Dump) -> None:
    evidence = walk.evidence
    if evidence.findings or evidence.refusals:
        return
    if not walk.checked_inputs:
        evidence.warnings.append(t("No input was dumped, so the inputs were not checked. Dump with data_mode `all`."))
    if count := sum(row.estimated for row in evidence.rows):
        evidence.warnings.append(t("{} outputs have statistics alone. Dump their tensors to prove them too.", count))
    sides = (t("the golden"), golden, evidence.only_in_golden), (t("the actual run"), actual, evidence.only_in_actual)
    for side, dump, names in sides:
        keys = set(names)
        if lone := [op.key for op in dump.operators if op.key in keys and not is_kind(op, "casts")]:
            why = t("Only {} calls {} ({} such in all), though the results agree.", side, lone[0], len(lone))
            evidence.warnings.append(sentences([why, t("Check that the difference is meant.")]))
    last = [row for row in evidence.rows if row.operator == evidence.final and not row.discrete]
    if far := next((row for row in last if row.rel_l2 > rules().drift and row.input_error), None):
        why = phrase("Error builds up to a relative L2 of {:.3g} at {}, though no operator adds too much.")
        way = t("Plot it, and compute in a wider type where it climbs.")
        evidence.warnings.append(sentences([t(why, far.rel_l2, far.name), way]))
