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
from passgate.outputs import check_new


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("-o", "--output", type=Path, metavar="DIR", help="copy the report's folder to a new one")
    form.add_argument("--comment", action="store_true", help="print it in a form to paste into a pull request")
    parser.add_argument("--base-url", metavar="URL", help="with --comment: where the report's folder is published")


def main(args: argparse.Namespace) -> int:
    if args.base_url and not args.comment:
        raise InputError("--base-url is for the links of a comment. Add --comment.")
    standing = Standing(common.find_run(args))
    run, report = standing.run, view.report_of(standing)
    if standing.blockers or (not report and standing.state != "done"):
        missing = Reason("recorded", "There is no sound report yet.", command=run.command("next"))
        return view.show_refusal(args, standing, standing.blockers or [missing, *standing.reasons])
    if report and args.output:
        check_new(args.output, folder=True)

        def outside(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if not run.contains(Path(folder, name))]

        copy = shutil.copytree(report.parent, args.output, ignore=outside, dirs_exist_ok=True)
        report = Path(copy).absolute() / report.name
        emit(args, {"run": run.id, "report": str(report)}, f"Report: {view.near(report)}")
    elif report:
        text = report.read_text("utf-8", "replace")
        text = _comment(args, standing, text.removeprefix("\ufeff")) if args.comment else text
        emit(args, {"run": run.id, "report": str(report), "text": text}, text)
    elif args.output:
        raise InputError(f"the flow '{run.flow.name}' writes no report. Its evidence is in {run.folder}.")
    else:
        text = f"{view.headline(standing)}\n\n{view.steps_table(standing)}"
        text = _comment(args, standing, text, plain=True) if args.comment else text
        emit(args, view.as_json(standing) | {"text": text}, text)
    return Exit.OK


def _comment(args: argparse.Namespace, standing: Standing, text: str, *, plain: bool = False) -> str:
    from passgate.analysis.report.comment import as_comment, is_web_address
    from passgate.analysis.report.quoting import fenced

    if args.base_url and not is_web_address(args.base_url):
        raise InputError(f"--base-url {args.base_url}: give a folder's http or https address, with no space or query.")
    language = str(standing.run.settings.values.get("language"))
    if (root := standing.run.workspace.root) != root.parent:  # its readers have the repository somewhere else
        text = text.replace(f"{root}/", "")
    return as_comment(fenced(text) if plain else text, language, args.base_url)
