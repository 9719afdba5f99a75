"""Holds a profile's figures against the marks, and says what stands out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from passgate.analysis.npu._shares import mark, percent
from passgate.analysis.npu.model import Kernel, NpuFinding, NpuProfile, Share
from passgate.analysis.timings.units import duration
from passgate.language import joined, listed, sentences, t

_Found = Iterator[tuple[str, str, bool]]
"""Each a kind, a text, and whether it warns."""


def find(profile: NpuProfile, steps_before: int) -> list[NpuFinding]:
    found = [*_shares(profile), *(each for kernel in profile.kernels for each in _kernel(kernel))]
    if profile.kind == "npu":
        found += [*_waiting(profile), *_cores(profile)]
    if profile.kind != "kernel":
        found += _warm_up(profile, steps_before)
    return [NpuFinding(*each) for each in found]


def _names(shares: Sequence[Share]) -> str:
    return listed(each.name for each in shares[:3])


def _shares(profile: NpuProfile) -> _Found:
    if hot := [each for each in profile.operators if each.hot]:
        first = t("{} takes {:.1f}% of compute time", hot[0].type, hot[0].share_pct)
        shares = joined([first, *(f"{each.type} {each.share_pct:.1f}%" for each in hot[1:])], ", ", "，")
        yield "hot", t("{}: {:g}% or more suggests a bottleneck.", shares, mark("hot_pct")), True
    if profile.gaps and profile.gaps.places and (idle := profile.idle_pct or 0) >= mark("idle_pct"):
        place = profile.gaps.places[0]
        text = t("Nothing runs for {:.1f}% of the span; {:.0f}% of that is at {}.", idle, place.share_pct, place.name)
        yield "idle", text, True


def _waiting(profile: NpuProfile) -> _Found:
    if (share := profile.conversion_pct or 0) >= mark("conversion_pct"):
        yield "conversion", t("Format conversions (TransData) take {:.1f}% of compute time.", share), True
    if (share := (profile.cast_pct or 0) + (profile.transpose_pct or 0)) >= mark("cast_pct"):
        yield "cast", t("Cast and Transpose take {:.1f}% of compute time.", share), True
    if profile.communication and (share := profile.communication.exposed_pct) >= mark("communication_pct"):
        yield "communication", t("Communication with no computing beside it takes {:.1f}% of the span.", share), True
    if host := profile.host:
        for kind, what, us in (
            ("sync", t("The host's syncs take"), host.sync_us),
            ("allocation", t("Allocating memory takes"), host.allocation_us),
            ("compile", t("Compiling operators takes"), host.compile_us),
            ("transfer", t("Copies take"), max(host.transfer_us or 0, host.device_transfer_us or 0)),
        ):
            if us and (share := percent(us, profile.span_us or 0)) >= mark("host_call_pct"):
                yield kind, t("{} {}, as long as {:.0f}% of the span.", what, duration(us), share), True
    working = sorted((each for each in profile.devices if each.compute_us), key=lambda each: each.compute_us)
    if working and (ratio := working[-1].compute_us / working[0].compute_us) >= mark("imbalance"):
        yield "ranks", t("{} computes {:.2f} times as long as {}.", working[-1].label, ratio, working[0].label), True


def _cores(profile: NpuProfile) -> _Found:
    if share := profile.ai_cpu_pct:
        text = t("{:.2f}% of compute time falls back to AI CPU: {}.", share, _names(profile.ai_cpu))
        yield "ai_cpu", text, share >= mark("ai_cpu_pct")
    if cores := profile.cores:
        if (share := cores.cube_utilisation_pct) and share < mark("cube_utilisation_pct"):
            yield "cube", t("Matrix operators use {:.0f}% of the cube cores.", share), True
        if (share := sum(each.share_pct for each in cores.narrow)) >= mark("narrow_pct"):
            few, names = mark("narrow_blocks"), _names(cores.narrow)
            yield "narrow", t("{:.1f}% of compute time runs on {:g} cores or fewer: {}.", share, few, names), True
    if profile.types_from_names:
        text = t("No cores are recorded, as at Level0: types come from names, and AI CPU use is unknown.")
        yield "level", text, False
    if profile.fusion:
        yield "fusion", t("Fusion candidates: {}.", _names(profile.fusion)), False
    if profile.second_stream:
        yield "second_stream", t("Second-stream candidates: {}.", _names(profile.second_stream)), False


def _warm_up(profile: NpuProfile, steps_before: int) -> _Found:
    if profile.pace and profile.pace.first_step_us:
        first, usual = duration(profile.pace.first_step_us), duration(profile.pace.step_us)
        text = t("The first step looks like warm-up ({} against {}).", first, usual)
        yield "warm_up", sentences([text, t("The shares include it; comparisons leave it out.")]), True
    elif profile.steps <= 1:
        lead = t("The profile holds one step") if profile.steps else t("The profile marks no steps")
        known = t("Its schedule ran {} before it.", steps_before) if steps_before else t("A first run includes set-up.")
        yield "warm_up", t("{}: was there enough warm-up? {}", lead, known), False


def _kernel(kernel: Kernel) -> _Found:
    name, us = kernel.name, kernel.task_duration_us
    if (ratio := kernel.slowest_over_fastest_block or 0) >= mark("imbalance"):
        yield "imbalance", t("{}: the slowest core takes {:.2f} times as long as the fastest.", name, ratio), True
    if kernel.blocks and kernel.blocks <= mark("narrow_blocks") and us >= mark("narrow_us"):
        yield "narrow", t("{} runs for {} on {} of the cores.", name, duration(us), kernel.blocks), True
    if kernel.below_rated_frequency:
        yield "frequency", t("{} ran below the rated frequency: was there enough warm-up?", name), True
    if (pipe := kernel.busiest_pipe) and (ratio := kernel.busiest_ratio or 0):
        kind = "memory" if "mte" in pipe or "fixpipe" in pipe else "scalar" if "scalar" in pipe else "compute"
        text = t("{}: the busiest pipe is {}, at {:.2f}.", name, pipe, ratio)
        yield f"pipe_{kind if ratio >= mark('pipe_ratio') else 'waiting'}", text, False
    else:
        yield "pipes", t("{} has no PipeUtilization figures, so pipes and balance are unknown.", name), False
