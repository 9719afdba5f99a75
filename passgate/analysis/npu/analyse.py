"""Says where a profile's time goes, and whether it is slower than an earlier one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from passgate.analysis.npu import _candidates, _shares, _time
from passgate.analysis.npu._baseline import compare
from passgate.analysis.npu._findings import find
from passgate.analysis.npu._host import read_host, steps_before
from passgate.analysis.npu._kernels import measure_kernels
from passgate.analysis.npu._locate import Recording, locate
from passgate.analysis.npu._shares import percent, ranked, total
from passgate.analysis.npu._tasks import AI_CPU, HOST_CPU, UNKNOWN, Trace, read_traces
from passgate.analysis.npu.model import Device, NpuProfile, Pace
from passgate.analysis.npu.snapshot import Snapshot, is_snapshot, read_snapshot
from passgate.analysis.shipped import shipped_data
from passgate.analysis.timings.units import duration
from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError
from passgate.language import sentences, t, translated


def analyse(path: Path, baseline: Path | None = None, max_slowdown: float = 0.05) -> NpuProfile:
    """`baseline` is a snapshot or a profile, and `max_slowdown` a fraction. Only a comparison can fail."""
    if not 0 <= max_slowdown < math.inf:
        raise InputError(t("The slowdown allowed must be 0% or more, not {:g}%.", 100 * max_slowdown))
    profile, paces = _measure(Path(path))
    if baseline is not None and profile.pace:
        baseline = Path(baseline)
        old = read_snapshot(baseline) if is_snapshot(baseline) else Snapshot.of(_measure(baseline)[0])
        profile = replace(profile, comparison=compare(old, Snapshot.of(profile), paces, str(baseline), max_slowdown))
    return _judge(profile)


def _measure(path: Path) -> tuple[NpuProfile, list[Pace]]:
    """Also gives the pace of every timeline."""
    recordings, kernels = locate(path)
    if kernels:
        profile = measure_kernels(kernels)
        return replace(profile, path=str(path), findings=find(profile, 0)), []
    profile, paces = _measure_slowest(recordings)
    return replace(profile, path=str(path)), paces


def _measure_slowest(recordings: list[Recording]) -> tuple[NpuProfile, list[Pace]]:
    """Only the slowest trace so far is kept, so memory does not grow with the number of ranks."""
    slowest: tuple[Trace, Pace] | None = None
    devices, paces, flaws, empty = [], [], [], []
    for trace in (trace for recording in recordings for trace in read_traces(recording)):
        flaws += trace.flaws
        devices.append(_device(trace))
        if not total(trace.compute):
            empty.append(t("{} holds no timed operator. Record that device again.", trace.label))
            continue
        pace = _time.pace(trace)
        paces.append(pace)
        if not slowest or pace.step_us > slowest[1].step_us:
            slowest = trace, pace
    flaws = list(dict.fromkeys(flaws + (empty if slowest else [])))[: _shares.LISTED]
    if not slowest:
        return NpuProfile(flaws=flaws, devices=devices), paces
    profile = replace(_measure_trace(*slowest), devices=devices, flaws=flaws)
    return replace(profile, findings=find(profile, steps_before(slowest[0]))), paces


def _device(trace: Trace) -> Device:
    span, compute = _time.span(trace.tasks), total(trace.compute)
    times = (span, compute, total(trace.tasks) - compute, span - _time.busy(trace.tasks))
    return Device(trace.label, trace.rank, *(ns / 1000 for ns in times))


def _measure_trace(trace: Trace, pace: Pace) -> NpuProfile:
    tasks, whole = trace.compute, total(trace.compute)
    span, busy, computing = _time.span(trace.tasks), _time.busy(trace.tasks), _time.busy(tasks)
    types = tasks.type.str.lower()
    conversions = tasks[types.str.startswith("transdata")]
    profile = NpuProfile(
        kind="host",
        device=trace.label,
        tasks=len(trace.tasks),
        steps=pace.steps,
        ragged_lines=trace.ragged_lines[:100],
        span_us=span / 1000,
        busy_us=busy / 1000,
        compute_us=whole / 1000,
        compute_busy_us=computing / 1000,
        idle_us=(span - busy) / 1000,
        idle_pct=percent(span - busy, span),
        conversion_pct=percent(total(conversions), whole),
        cast_pct=percent(total(tasks[types == "cast"]), whole),
        transpose_pct=percent(total(tasks[types.isin(["transpose", "transposed"])]), whole),
        operators=_shares.operators(tasks),
        gaps=_time.gaps(trace.tasks),
        pace=pace,
    )
    if (tasks.core == HOST_CPU).all():
        return profile
    untyped, fallen = bool((tasks.core == UNKNOWN).all()), tasks[tasks.core == AI_CPU]
    fusion, second_stream = _candidates.candidates(tasks)
    host, notes = read_host(trace)
    return replace(
        profile,
        kind="npu",
        notes=notes,
        types_from_names=untyped,
        conversions=ranked(conversions[conversions.formats != ""], whole, "formats"),
        ai_cpu_pct=None if untyped else percent(total(fallen), whole),
        ai_cpu=ranked(fallen, whole, "type"),
        communication=_time.communication(trace),
        host=host,
        cores=_shares.cores(tasks, percent(computing, span)),
        fusion=fusion,
        second_stream=second_stream,
    )


def _judge(profile: NpuProfile) -> NpuProfile:
    if not profile.pace:
        summary = t("The profile holds no timed operator, so it shows nothing.")
        way_on = t("Check that the program computed something while the profiler was on, and record it again.")
        return replace(profile, summary=summary, reasons=[*profile.flaws, sentences([summary, way_on])])
    comparison = profile.comparison
    reasons = [*(comparison.reasons if comparison else []), *profile.flaws]
    reasons += [each.text for each in profile.findings if each.warns]
    verdict: Verdict = "warning" if reasons else "pass"
    if comparison and comparison.verdict != "pass":
        verdict = comparison.verdict
    summary = next(iter(reasons), t("Nothing stands out in {} of compute time.", duration(profile.compute_us or 0)))
    if comparison and comparison.verdict == "pass":
        summary = t("Within {:g}% of the baseline, or faster. {}", comparison.max_slowdown_pct, summary)
    known = shipped_data("npu")["host_advice" if profile.kind == "host" else "advice"]
    kinds = dict.fromkeys(each.kind for each in sorted(profile.findings, key=lambda each: not each.warns))
    return replace(
        profile,
        verdict=verdict,
        summary=t("Host profile: {}", summary) if profile.kind == "host" else summary,
        reasons=reasons,
        advice=[translated(known[kind]["do"]) for kind in kinds if kind in known],
        notes=[*_scope(profile), *(each.text for each in profile.findings if not each.warns), *profile.notes],
    )


def _scope(profile: NpuProfile) -> Iterator[str]:
    if profile.kind == "host":
        yield t("This is a host profile: its times were taken on the CPU, and say nothing about an NPU.")
    if profile.kind == "kernel":
        yield t("msOpProf sees single launches, by default only the first, so idle time is unknown.")
    if (count := len(profile.devices)) > 1:
        yield t("Of {} timelines, the figures are for {}, with the longest step.", count, profile.device)
