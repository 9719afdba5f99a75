"""Holds a profile's figures against the marks, and says what stands out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from passgate.analysis.npu._config import mark
from passgate.analysis.npu._shares import percent
from passgate.analysis.npu.model import Kernel, NpuFinding, NpuProfile, Share
from passgate.analysis.timings.units import duration


def find(profile: NpuProfile, steps_before: int) -> list[NpuFinding]:
    found = [*_hot(profile), *_idle(profile)]
    if profile.kind == "kernel":
        return found + [each for kernel in profile.kernels for each in _kernel(kernel)]
    if profile.kind == "npu":
        found += [*_conversions(profile), *_waiting(profile), *_cores(profile), *_candidates(profile)]
    return [*found, *_warm_up(profile, steps_before)]


def _names(shares: Sequence[Share]) -> str:
    return ", ".join(each.name for each in shares[:3])


def _hot(profile: NpuProfile) -> Iterator[NpuFinding]:
    if hot := [each for each in profile.operators if each.hot]:
        others = "".join(f", {each.type} {each.share_pct:.1f}%" for each in hot[1:])
        lead = f"{hot[0].type} takes {hot[0].share_pct:.1f}% of compute time{others}"
        yield NpuFinding("hot", f"{lead}: {mark('hot_pct'):g}% or more hints at a bottleneck.")


def _idle(profile: NpuProfile) -> Iterator[NpuFinding]:
    if profile.gaps and profile.gaps.places and (profile.idle_pct or 0) >= mark("idle_pct"):
        place = profile.gaps.places[0]
        yield NpuFinding(
            "idle",
            f"Nothing runs for {profile.idle_pct:.1f}% of the span; {place.share_pct:.0f}% of that is at {place.name}.",
        )


def _conversions(profile: NpuProfile) -> Iterator[NpuFinding]:
    if (profile.conversion_pct or 0) >= mark("conversion_pct"):
        yield NpuFinding(
            "conversion", f"Format conversions (TransData) take {profile.conversion_pct:.1f}% of compute time."
        )
    if (share := (profile.cast_pct or 0) + (profile.transpose_pct or 0)) >= mark("cast_pct"):
        yield NpuFinding("cast", f"Cast and Transpose take {share:.1f}% of compute time.")


def _waiting(profile: NpuProfile) -> Iterator[NpuFinding]:
    if profile.communication and (share := profile.communication.exposed_pct) >= mark("communication_pct"):
        yield NpuFinding("communication", f"Communication with no computing beside it takes {share:.1f}% of the span.")
    if host := profile.host:
        for kind, what, us in (
            ("sync", "The host's syncs take", host.sync_us),
            ("allocation", "Allocating memory takes", host.allocation_us),
            ("compile", "Compiling operators takes", host.compile_us),
            ("transfer", "Copies take", max(host.transfer_us or 0, host.device_transfer_us or 0)),
        ):
            if us and (share := percent(us, profile.span_us or 0)) >= mark("host_call_pct"):
                yield NpuFinding(kind, f"{what} {duration(us)}, as long as {share:.0f}% of the span.")
    working = sorted((each for each in profile.devices if each.compute_us), key=lambda each: each.compute_us)
    if working and (ratio := working[-1].compute_us / working[0].compute_us) >= mark("imbalance"):
        yield NpuFinding("ranks", f"{working[-1].label} computes {ratio:.2f} times as long as {working[0].label}.")


def _cores(profile: NpuProfile) -> Iterator[NpuFinding]:
    if share := profile.ai_cpu_pct:
        text = f"{share:.2f}% of compute time falls back to AI CPU: {_names(profile.ai_cpu)}."
        yield NpuFinding("ai_cpu", text, share >= mark("ai_cpu_pct"))
    if cores := profile.cores:
        if cores.cube_utilisation_pct and cores.cube_utilisation_pct < mark("cube_utilisation_pct"):
            yield NpuFinding("cube", f"Matrix operators use {cores.cube_utilisation_pct:.0f}% of the cube cores.")
        if (share := sum(each.share_pct for each in cores.narrow)) >= mark("narrow_pct"):
            few = f"{mark('narrow_blocks'):g} cores or fewer"
            yield NpuFinding("narrow", f"{share:.1f}% of compute time runs on {few}: {_names(cores.narrow)}.")
    if profile.types_from_names:
        text = "The profile records no cores, as at Level0: missing types come from names, and AI CPU use is unknown."
        yield NpuFinding("level", text, False)


def _candidates(profile: NpuProfile) -> Iterator[NpuFinding]:
    if profile.fusion:
        yield NpuFinding("fusion", f"Fusion candidates: {_names(profile.fusion)}.", False)
    if profile.second_stream:
        yield NpuFinding("second_stream", f"Second-stream candidates: {_names(profile.second_stream)}.", False)


def _warm_up(profile: NpuProfile, steps_before: int) -> Iterator[NpuFinding]:
    if profile.pace and profile.pace.first_step_us:
        times = f"{duration(profile.pace.first_step_us)} against {duration(profile.pace.step_us)}"
        text = f"The first step looks like warm-up ({times}). The shares include it; comparisons leave it out."
        yield NpuFinding("warm_up", text)
    elif profile.steps <= 1:
        lead = "The profile holds one step" if profile.steps else "The profile marks no steps"
        known = (
            f"Its schedule ran {steps_before} before it." if steps_before else "A first run pays for one-off set-up."
        )
        yield NpuFinding("warm_up", f"{lead}: was there enough warm-up? {known}", False)


def _kernel(kernel: Kernel) -> Iterator[NpuFinding]:
    if (ratio := kernel.slowest_over_fastest_block or 0) >= mark("imbalance"):
        yield NpuFinding(
            "imbalance", f"{kernel.name}: the slowest core takes {ratio:.2f} times as long as the fastest."
        )
    if kernel.blocks and kernel.blocks <= mark("narrow_blocks") and kernel.task_duration_us >= mark("narrow_us"):
        yield NpuFinding(
            "narrow", f"{kernel.name} runs for {duration(kernel.task_duration_us)} on {kernel.blocks} of the cores."
        )
    if kernel.below_rated_frequency:
        yield NpuFinding("frequency", f"{kernel.name} ran below the rated frequency: was there enough warm-up?")
    if (pipe := kernel.busiest_pipe) and (ratio := kernel.busiest_ratio or 0):
        kind = "memory" if "mte" in pipe or "fixpipe" in pipe else "scalar" if "scalar" in pipe else "compute"
        text = f"{kernel.name}: the busiest pipe is {pipe}, at {ratio:.2f}."
        yield NpuFinding(f"pipe_{kind if ratio >= mark('pipe_ratio') else 'waiting'}", text, False)
    else:
        yield NpuFinding(
            "pipes", f"{kernel.name} has no PipeUtilization figures, so pipes and balance are unknown.", False
        )
