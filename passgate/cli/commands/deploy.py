"""Register a flow on the Prefect server of PREFECT_API_URL, for a work pool.

Whoever can trigger it, or hand in a patch, can run code on the worker.
"""

import argparse
from dataclasses import fields
from pathlib import Path

from passgate.cli import common
from passgate.cli.output import say
from passgate.engine.definition import Param
from passgate.engine.source.workspace import Workspace
from passgate.language import t
from passgate.remote.deployment import Options, deploy
from passgate.remote.hosting import key_refusal


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("flow", metavar="FLOW", help=t("a built-in flow's name, or a YAML file"))
    add("--pool", required=True, help=t("a work pool of the type 'process'"))
    add("--name", help=t("the deployment's name (default: the repository's)"))
    add("--repo", type=Path, metavar="PATH", help=t("the repository on the workers' host (default: this one's path)"))
    add("--revision", default="HEAD", metavar="REV", help=t("what a run checks out (default: HEAD)"))
    add("--fetch", action="store_true", help=t("have the worker run `git fetch` before each new run"))
    add("--key", type=Path, metavar="PRIVATE", help=argparse.SUPPRESS)
    common.add_set(parser)
    add("--cron", metavar="'M H D M W'", help=t("also start a run on this schedule"))
    add("--timezone", default="UTC", metavar="ZONE", help=t("the schedule's, such as Asia/Shanghai (default: UTC)"))
    add("--program", default="passgate", metavar="PATH", help=t("passgate on the workers' host (default: from PATH)"))
    seconds = common.typed(Param("int", min=10, max=86400))
    silence = t("the silence after which a worker counts as dead")
    add("--patience", type=seconds, default=120, metavar="SECONDS", help=silence)


def main(args: argparse.Namespace) -> int:
    if args.key:
        raise key_refusal(t("--key: a worker signs nothing."))
    given = vars(args) | {"settings": args.set}
    wanted = Options(**{each.name: given[each.name] for each in fields(Options)})
    return common.show(args, deploy(Workspace.around().root, wanted, say))
