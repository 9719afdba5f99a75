"""Show a run's report, or copy it with its pictures to a folder."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from passgate.cli import common, view
from passgate.cli.output import emit
from passgate.engine.reasons import Reason
from passgate.engine.standing import Standing
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="copy the report's folder to a new one")


def main(args: argparse.Namespace) -> int:
    standing = Standing(common.find_run(args))
    run, report = standing.run, view.report_of(standing)
    if standing.blockers or (not report and standing.state != "done"):
        missing = Reason("recorded", "There is no sound report yet.", command=run.command("next"))
        return view.show_refusal(args, standing, standing.blockers or [missing, *standing.reasons])
    if report and args.output:
        if args.output.exists() and any(args.output.iterdir()):
            raise InputError(f"{args.output} is not empty. Name a new folder.")
        report = Path(shutil.copytree(report.parent, args.output, dirs_exist_ok=True)).absolute() / report.name
        emit(args, {"run": run.id, "report": str(report)}, f"Report: {view.near(report)}")
    elif report:
        text = report.read_text("utf-8", "replace")
        emit(args, {"run": run.id, "report": str(report), "text": text}, text)
    elif args.output:
        raise InputError(f"the flow '{run.flow.name}' writes no report. Its evidence is in {run.folder}.")
    else:
        text = f"{view.headline(standing)}\n\n{view.steps_table(standing)}"
        emit(args, view.as_json(standing) | {"text": text}, text)
    return Exit.OK
