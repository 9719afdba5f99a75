"""Build, test and time the working tree once, for a quick look while the edit is open. It is never evidence."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from passgate.cli import common
from passgate.cli.output import emit, say
from passgate.cli.progress import Terminal
from passgate.cli.writing import change
from passgate.engine.steps import rounds
from passgate.engine.steps.trial import try_out
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)

    def look() -> int:
        step_runs = list(try_out(rounds.settle(run, say), Terminal()))
        reasons = [reason for step_run in step_runs for reason in step_run.reasons]
        steps = [
            {
                "id": step_run.step.id,
                "state": step_run.state,
                "dir": str(step_run.dir),
                "summary": step_run.receipt.message,
            }
            for step_run in step_runs
            if step_run.receipt
        ]
        assert run.flow.edit
        lines = [f"{step['id']}: {step['summary'] or 'done'}" for step in steps if step["state"] == "done"]
        lines += (
            map(str, reasons)
            if reasons
            else [f"This is not evidence. To have it judged: {run.command('submit', run.flow.edit.id)}"]
        )
        data = {"run": run.id, "verdict": "fail" if reasons else "pass", "evidence": False, "steps": steps}
        emit(args, data | {"reasons": list(map(asdict, reasons))}, "\n".join(lines))
        return Exit.FAILED if reasons else Exit.OK

    return change(args, run, look)
