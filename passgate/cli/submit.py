"""Hand in a note or files, or end an edit or a probe. Exits 3 if it is refused."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common, view
from passgate.cli.output import say
from passgate.cli.writing import announce_end, change, tell_prefect
from passgate.engine import inbox, notes
from passgate.engine.imports import take_in
from passgate.engine.reasons import Refusal
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.engine.submit import submit, submit_text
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
                view.show(args, Standing(Run(run.workspace, run.folder)), f"Accepted '{step.id}'.")
                return Exit.OK
        except Refusal as refusal:
            tell_prefect(run, [], step.id, refusal.reasons)
            return view.show_refusal(args, Standing(run), refusal.reasons)

    def hand_in() -> int:
        if run.flow.step(args.step).kind == "files":
            standing = take_in(run, args.step, args.files, args.reason.strip(), say)
        elif len(args.files) > 1:
            raise InputError(f"the step '{args.step}' takes one note, and {len(args.files)} files were named.")
        elif text is not None:
            standing = submit_text(run, args.step, file, text, say)
        else:
            standing = submit(run, args.step, file, say)
        announce_end(standing)
        view.show(args, standing, f"Accepted '{args.step}'.")
        return Exit.OK

    return change(args, run, hand_in)
