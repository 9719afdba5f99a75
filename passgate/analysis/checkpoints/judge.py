"""From both sides' tensors to a verdict, with the last good and the first bad checkpoint. Needs numpy alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from passgate.analysis.checkpoints._series import Series, measure_series
from passgate.analysis.checkpoints.iterations import sides
from passgate.analysis.checkpoints.model import NO_DUMP, NO_GOLDEN, Checkpoint, Checkpoints, Saved, number
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.tensors.tensor import Tensor
from passgate.analysis.verdicts import Verdict
from passgate.language import sentences, some, t

Reason = tuple[str, str]
"""What was found, which may serve as the summary, and the way on."""


def judge(
    goldens: Iterable[Saved],
    dumps: Iterable[Saved],
    tolerances: Mapping[str, str],
    *,
    warnings: Sequence[str] = (),
    failures: Sequence[Reason] = (),
) -> Checkpoints:
    """`warnings` and `failures` are what the caller has found beside the tensors."""
    golden, actual = sides(goldens, dumps)
    chosen = Tolerances(tolerances)
    series = [measure_series(name, golden.get(name, []), actual.get(name, []), chosen) for name in golden | actual]
    series.sort(key=_place)
    rows = [each.row for each in series]
    first = _first_bad(series)
    last_good = _last_good(series, first)
    zero_inputs = _has_zero_inputs(series)

    unused = [t("The tolerance for {} fits no checkpoint. Fix its name.", pattern) for pattern in chosen.unused]
    zeros = [_zero_inputs()] if zero_inputs else []
    failed = [*zeros, (_lead(first.row, last_good), ""), *failures] if first else list(failures)
    gaps = [*([] if first else zeros), *_gaps(rows)]
    cautions = [*warnings, *_unchecked(rows), *unused]
    verdict: Verdict = "fail" if failed else "inconclusive" if gaps else "warning" if cautions else "pass"
    return Checkpoints(
        verdict=verdict,
        summary=(failed or gaps)[0][0] if failed or gaps else _matched(rows),
        reasons=[*map(sentences, failed + gaps), *cautions],
        advice=list(_advice(first.row, last_good)) if first and not zero_inputs else [],
        first=first.row.name if first else None,
        last_good=last_good.name if last_good else None,
        iteration=first.row.iteration if first else None,
        zero_inputs=zero_inputs,
        tensors=rows,
    )


def _place(series: Series) -> tuple[bool, Decimal, int, str]:
    place = number(series.row.name)
    return place is None, place or Decimal(0), series.dumps[0].time if series.dumps else 0, series.row.name


def _first_bad(series: list[Series]) -> Series | None:
    bad = [each for each in series if each.row.status == "mismatch"]
    first = next(iter(bad), None)
    # A loop may carry a late checkpoint's error round to an early one. Then what went wrong sooner is the cause.
    while first and first.row.iteration and (sooner := [each for each in bad if each.wrong_since < first.wrong_since]):
        first = sooner[0]
    return first


def _last_good(series: list[Series], first: Series | None) -> Checkpoint | None:
    if not first:
        return next((each.row for each in reversed(series) if each.row.status == "match"), None)
    if number(first.row.name) is None:  # its name gives it no place, so time must
        earlier = (each for each in series if each.dumps and each.dumps[0].time < first.wrong_since)
        before = sorted(earlier, key=lambda each: each.dumps[0].time)
    else:
        before = series[: series.index(first)]
    return next((each.row for each in reversed(before) if held(each.row, first.row)), None)


def held(row: Checkpoint, first: Checkpoint) -> bool:
    """Whether a checkpoint is known to have matched in the iteration in which `first` went wrong."""
    iteration = first.iteration or 0
    if row.status == "mismatch":
        return (row.iteration or 0) > iteration
    return row.status == "match" and row.compared > iteration


def _constant(tensor: Tensor) -> float | None:
    """Its one value, if it has only one."""
    value = None
    for chunk in tensor.chunks(1 << 16):
        value = chunk[0] if value is None else value
        if not (chunk == value).all():
            return None
    return None if value is None else float(value)


def _has_zero_inputs(series: list[Series]) -> bool:
    """From zeros a kernel computes zeros, and then constants: exp gives ones."""
    dumped = [each for each in series if each.dumps]
    if not dumped:
        return False
    wrong = dumped[0].row.status == "mismatch"
    zero = all(_constant(dump.tensor) == 0 for dump in dumped[0].dumps)
    if zero == wrong:
        return zero
    # Zeros that the golden has too may be an accumulator's start, and one constant tensor may be anything.
    return (zero or len(dumped) > 1) and all(_constant(d.tensor) is not None for each in dumped for d in each.dumps)


def _zero_inputs() -> Reason:
    why = t("The kernel seems to have run on all-zero inputs, so its dumps say nothing of its arithmetic.")
    way = t("Give it real inputs; to show that it has them, save one as checkpoint 0_input.")
    return why, sentences([t("PyPTO's verifier gets zeros when CANN is absent."), way])


def _lead(first: Checkpoint, last_good: Checkpoint | None) -> str:
    where = t("{} in iteration {}", first.name, first.iteration) if first.saved > 1 else first.name
    before = t("The last good one is {}.", last_good.name) if last_good else t("None before it is known to be good.")
    return sentences([t("The first bad checkpoint is {}: {}.", where, first.note), before])


def _gaps(rows: list[Checkpoint]) -> Iterator[Reason]:
    if not any(row.saved for row in rows):
        way = t("pass_verify_save needs verify_options={}.", {"enable_pass_verify": True})
        yield t("The kernel saved no checkpoint."), way
    elif names := some([row.name for row in rows if row.status == NO_DUMP]):
        yield t("A golden has no dump: {}.", names), t("Save it in the kernel under that name, or remove the golden.")
    if not any(row.golden_digest for row in rows):
        yield t("There is no golden."), t("Save each as golden_<checkpoint>.pt or .npy.")
    if names := some([t("{} (only {})", row.name, row.saved) for row in rows if row.saved and row.lacks_dumps]):
        why = t("The golden has more iterations than the kernel saved: {}.", names)
        yield why, t("Save the same ones on both sides.")
    if names := some([t("{} ({})", row.name, row.note) for row in rows if row.status == "unproven"]):
        yield t("Nothing is proven of {}.", names), t("Use inputs that give finite values there.")


def _unchecked(rows: list[Checkpoint]) -> Iterator[str]:
    if names := [row.name for row in rows if row.status == NO_GOLDEN]:
        yield t("A dump has no golden, and was not checked: {}. Save golden_<checkpoint> for it.", some(names))
    if names := [t("{} ({} of {})", row.name, row.compared, row.saved) for row in rows if 0 < row.compared < row.saved]:
        yield t("Only the first iterations have a golden: {}. Have the golden hold all of them.", some(names))


def _matched(rows: list[Checkpoint]) -> str:
    count, tensors = sum(row.status == "match" for row in rows), sum(row.compared for row in rows)
    return t("Every checkpoint that has a golden matches: {:,} of them, in {:,} tensors.", count, tensors)


def _advice(first: Checkpoint, last_good: Checkpoint | None) -> Iterator[str]:
    add = t("Add a checkpoint on the inputs, and halfway to {}, in both kernel and golden.", first.name)
    if last_good:
        add = t("Add a checkpoint halfway between {} and {}, in both kernel and golden.", last_good.name, first.name)
    yield sentences([add, t("Its number may have a fraction: 2.5_sub.")])
    if first.iteration:
        yield t("Earlier iterations match. Look at what the loop carries over, offsets, and an unaligned last block.")
    elif first.compared < first.saved:
        yield t("Its golden holds fewer iterations than were saved, and was taken to begin with the first. Check that.")
    if first.metrics and first.metrics.status == "shape_mismatch":
        yield t("Have the golden save the same block as the kernel, or have the kernel save every iteration.")
    elif first.metrics and first.metrics.golden_norm and not first.metrics.actual_norm:
        yield t("A checkpoint of zeros may have been saved before it was filled. Check where it stands.")
    elif first.metrics and not first.metrics.nonfinite_differ and first.metrics.rel_l2 < 0.005:
        yield t("The error is small. If a narrower type upstream explains it, set a tolerance for this checkpoint.")
