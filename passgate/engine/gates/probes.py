"""Probes: temporary changes, such as timers or prints, that lie over the base while certain steps run."""

from __future__ import annotations

from dataclasses import dataclass

from passgate.engine.definition import Flow, Step
from passgate.engine.gates.step_runs import StepRun


@dataclass(eq=False, repr=False)
class Probing:
    """How the working tree stands towards the flow's probe."""

    open: bool = False
    """The run is at the probe or at a step that uses it, so the source may differ from the base."""
    left_over: bool = False
    """The working tree is a probe that is no longer needed, and the next writer sets it aside."""


def _span(flow: Flow, probe: Step) -> list[Step]:
    """The steps during which the probe may stay: its own, or the whole of a loop that exists to refine it."""
    for loop in (step for step in flow.steps if step.loop):
        if probe in (body := flow.body(loop)) and flow.edit not in body:
            return body
    last = max(index for index, step in enumerate(flow.steps) if step is probe or step.with_probe)
    return flow.steps[flow.steps.index(probe) : last + 1]


def overlays(step_runs: list[StepRun]) -> list[str]:
    """The sources of the probes that have been submitted and change something, oldest first."""
    receipts = (each.receipt for each in step_runs if each.step.kind == "probe" and each.state != "skipped")
    return [receipt.source for receipt in receipts if receipt and receipt.source and receipt.facts["files"]]


def probing(flow: Flow, step_runs: list[StepRun], source: str | None) -> Probing:
    if not flow.probe:
        return Probing()
    at = next((step_run for step_run in step_runs if not step_run.holds), None)
    span = _span(flow, flow.probe)
    is_probe = source in overlays(step_runs)
    if at and at.step in span:
        reached = flow.steps.index(at.step) >= flow.steps.index(flow.probe)
        return Probing(open=is_probe or (reached and not at.closed))
    # Damage may send the run back to an earlier step while the probe is still needed.
    needed = any(not step_run.holds and step_run.step in span for step_run in step_runs)
    return Probing(open=is_probe and needed, left_over=is_probe and not needed)
