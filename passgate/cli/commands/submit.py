"""Hand in a note or files, or end an edit or a probe. Exits 3 if it is refused."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import announce_end, change, tell_prefect
from passgate.engine import notes
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Refusal
from passgate.engine.steps import inbox
from passgate.engine.steps.imports import take_in
from passgate.engine.steps.intake import submit, submit_text
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", metavar="STEP")
    what = "the note (default: the form from `next`), or the files and folders to take in"
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help=what)
    parser.add_argument("--reason", default="", help="why files that were taken in before hold for today's source too")
    common.add_run_option(parser)


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)

    step = run.flow.by_id.get(args.step)
    file = args.files[0] if args.files else None
    text = None
    if step and step.kind == "note" and len(args.files) <= 1 and run.is_busy():
        text = notes.read_text(file) if file else None  # only once, since it may be a pipe
        try:
            if inbox.send(run, step.id, file, text, say):
                view.show(args, RunStatus(Run(run.workspace, run.folder)), f"Accepted '{step.id}'.")
                return Exit.OK
        except Refusal as refusal:
            tell_prefect(run, [], step.id, refusal.reasons)
            return view.show_refusal(args, RunStatus(run), refusal.reasons)

    def hand_in() -> int:
        if run.flow.step(args.step).kind == "files":
            status = take_in(run, args.step, args.files, args.reason.strip(), say)
        elif len(args.files) > 1:
            raise InputError(f"the step '{args.step}' takes one note, and {len(args.files)} files were named.")
        elif text is not None:
            status = submit_text(run, args.step, file, text, say)
        else:
            status = submit(run, args.step, file, say)
        announce_end(status)
        view.show(args, status, f"Accepted '{args.step}'.")
        return Exit.OK

    return change(args, run, hand_in)
