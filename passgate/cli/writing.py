"""What the commands that change a run have in common: the lock, refusals, and keeping Prefect informed."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from passgate.cli import view
from passgate.engine.reasons import Refusal
from passgate.engine.run import Run
from passgate.engine.standing import Standing


def change(args: argparse.Namespace, run: Run, action: Callable[[], int]) -> int:
    """Do something as the run's one writer. A refusal is shown with the run's standing."""
    try:
        with run.writer():
            return action()
    except Refusal as refusal:
        return view.show_refusal(args, Standing(run), refusal.reasons)


def announce_end(standing: Standing) -> None:
    """Tell Prefect of a run that has ended with no step left for it to execute."""
    history = standing.run.history
    if history.flow_run_id and (history.aborted or standing.state == "done"):
        from passgate.runner.announce import announce

        announce(history.flow_run_id, "aborted" if history.aborted else "done", view.headline(standing))
