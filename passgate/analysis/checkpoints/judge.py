"""From both sides' tensors to a verdict, with the last good and the first bad checkpoint. Needs numpy alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from passgate.analysis.checkpoints._series import Series, measure_series
from passgate.analysis.checkpoints.iterations import sides
from passgate.analysis.checkpoints.model import Checkpoint, Checkpoints, Saved, number
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.tensors.tensor import Tensor
from passgate.analysis.verdicts import Verdict

_ZERO_INPUTS = (
    "The kernel seems to have run on all-zero inputs, so its dumps say nothing of its arithmetic. PyPTO's verifier "
    "gets zeros when CANN is absent. Give it real inputs; to show that it has them, save one as checkpoint 0_input."
)


def judge(
    goldens: Iterable[Saved],
    dumps: Iterable[Saved],
    tolerances: Mapping[str, str],
    *,
    warnings: Sequence[str] = (),
    failures: Sequence[str] = (),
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

    unused = [f"The tolerance for {pattern} fits no checkpoint. Fix its name." for pattern in chosen.unused()]
    zeros = [_ZERO_INPUTS] if zero_inputs else []
    findings: dict[Verdict, list[str]] = {
        "fail": [*zeros, _lead(first.row, last_good), *failures] if first else list(failures),
        "inconclusive": [*([] if first else zeros), *_gaps(rows)],
        "warning": [*warnings, *_unchecked(rows), *unused],
    }
    verdict: Verdict = next((verdict for verdict, reasons in findings.items() if reasons), "pass")
    reasons = [reason for reasons in findings.values() for reason in reasons]
    return Checkpoints(
        verdict=verdict,
        summary=_summary(verdict, reasons, rows),
        reasons=reasons,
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


def _lead(first: Checkpoint, last_good: Checkpoint | None) -> str:
    where = f" in iteration {first.iteration}" if first.saved > 1 else ""
    before = f"The last good one is {last_good.name}." if last_good else "None before it is known to be good."
    return f"The first bad checkpoint is {first.name}{where}: {first.note}. {before}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _gaps(rows: list[Checkpoint]) -> Iterator[str]:
    if not any(row.saved for row in rows):
        yield "The kernel saved no checkpoint. pass_verify_save needs verify_options={'enable_pass_verify': True}."
    elif names := [row.name for row in rows if row.status == "no dump"]:
        yield f"A golden has no dump: {_some(names)}. Save it in the kernel under that name, or remove the golden."
    if not any(row.golden_digest for row in rows):
        yield "There is no golden. Save each as golden_<checkpoint>.pt or .npy."
    if names := [f"{row.name} (only {row.saved})" for row in rows if row.saved and row.lacks_dumps]:
        yield f"The golden has more iterations than the kernel saved: {_some(names)}. Save the same ones on both sides."
    if names := [f"{row.name} ({row.note})" for row in rows if row.status == "unproven"]:
        yield f"Nothing is proven of {_some(names)}. Use inputs that give finite values there."


def _unchecked(rows: list[Checkpoint]) -> Iterator[str]:
    if names := [row.name for row in rows if row.status == "no golden"]:
        yield f"A dump has no golden, and was not checked: {_some(names)}. Save golden_<checkpoint> for it."
    if names := [f"{row.name} ({row.compared} of {row.saved})" for row in rows if 0 < row.compared < row.saved]:
        yield f"Only the first iterations have a golden: {_some(names)}. Have the golden hold all of them."


def _summary(verdict: Verdict, reasons: list[str], rows: list[Checkpoint]) -> str:
    if verdict in ("fail", "inconclusive"):
        lead = reasons[0]
        return lead if lead.startswith("The first bad") else lead.partition(". ")[0].rstrip(".") + "."
    count, tensors = sum(row.status == "match" for row in rows), sum(row.compared for row in rows)
    return f"Every checkpoint that has a golden matches: {count:,} of them, in {tensors:,} tensors."


def _advice(first: Checkpoint, last_good: Checkpoint | None) -> Iterator[str]:
    where = f"halfway between {last_good.name} and" if last_good else "on the inputs, and halfway to"
    yield f"Add a checkpoint {where} {first.name}, in both kernel and golden. Its number may have a fraction: 2.5_sub."
    if first.iteration:
        yield "Earlier iterations match. Look at what the loop carries over, offsets, and an unaligned last block."
    elif first.compared < first.saved:
        yield "Its golden holds fewer iterations than were saved, and was taken to begin with the first. Check that."
    if first.metrics and first.metrics.status == "shape_mismatch":
        yield "Have the golden save the same block as the kernel, or have the kernel save every iteration."
    elif first.metrics and first.metrics.golden_norm and not first.metrics.actual_norm:
        yield "A checkpoint of zeros may have been saved before it was filled. Check where it stands."
    elif first.metrics and not first.metrics.nonfinite_differ and first.metrics.rel_l2 < 0.005:
        yield "The error is small. If a narrower type upstream explains it, set a tolerance for this checkpoint."
