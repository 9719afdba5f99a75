"""Show a run's report, or copy it with its pictures to a folder."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from passgate._util.outputs import check_new
from passgate.cli import common
from passgate.cli.output import emit
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason
from passgate.errors import Exit, InputError
from passgate.operations.results import near
from passgate.operations.status import described, refused, report_of, steps_table


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("-o", "--output", type=Path, metavar="DIR", help="copy the report's folder to a new one")
    form.add_argument("--comment", action="store_true", help="print it in a form to paste into a pull request")
    parser.add_argument("--base-url", metavar="URL", help="with --comment: where the report's folder is published")


def main(args: argparse.Namespace) -> int:
    if args.base_url and not args.comment:
        raise InputError("--base-url is for the links of a comment. Add --comment.")
    status = RunStatus(common.find_run(args))
    run, report = status.run, report_of(status)
    if status.blockers or (not report and status.state != "done"):
        missing = Reason("recorded", "There is no sound report yet.", command=run.command("next"))
        return common.show(args, refused(status, status.blockers or [missing, *status.reasons]))
    if report and args.output:
        check_new(args.output, folder=True)

        def outside(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if not run.contains(Path(folder, name))]

        copy = shutil.copytree(report.parent, args.output, ignore=outside, dirs_exist_ok=True)
        report = Path(copy).absolute() / report.name
        emit(args, {"run": run.id, "report": str(report)}, f"Report: {near(report)}")
    elif report:
        text = report.read_text("utf-8", "replace")
        text = _comment(args, status, text.removeprefix("\ufeff")) if args.comment else text
        emit(args, {"run": run.id, "report": str(report), "text": text}, text)
    elif args.output:
        raise InputError(f"the flow '{run.flow.name}' writes no report. Its evidence is in {run.folder}.")
    else:
        shown = described(status)
        text = f"{shown.headline}\n\n{steps_table(shown.steps)}"
        text = _comment(args, status, text, plain=True) if args.comment else text
        emit(args, shown.json() | {"text": text}, text)
    return Exit.OK


def _comment(args: argparse.Namespace, status: RunStatus, text: str, *, plain: bool = False) -> str:
    from passgate.reports.comment import as_comment, is_web_address
    from passgate.reports.quoting import fenced

    if args.base_url and not is_web_address(args.base_url):
        raise InputError(f"--base-url {args.base_url}: give a folder's http or https address, with no space or query.")
    language = str(status.run.settings.values.get("language"))
    if (root := status.run.workspace.root) != root.parent:  # its readers have the repository somewhere else
        text = text.replace(f"{root}/", "")
    return as_comment(fenced(text) if plain else text, language, args.base_url)
