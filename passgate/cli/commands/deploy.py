"""Register a flow on the Prefect server of PREFECT_API_URL, for a work pool.

Whoever can trigger it, or hand in a patch, can run code on the worker.
"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from passgate.cli import common
from passgate.cli.output import emit, say
from passgate.engine.definition import Param
from passgate.engine.flow.loader import built_in_flows, find_flow, load_flow
from passgate.engine.flow.settings import from_root, parse_overrides
from passgate.engine.source.git import git
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError
from passgate.remote.deployment import Deployment, refuse_secrets, register
from passgate.remote.hosting import NO_KEY_HERE
from passgate.remote.team import Team


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("flow", metavar="FLOW", help="a built-in flow's name, or a YAML file")
    add("--pool", required=True, help="a work pool of the type 'process'")
    add("--name", help="the deployment's name (default: the repository's)")
    add("--repo", type=Path, metavar="PATH", help="the repository on the workers' host (default: this one's path)")
    add(
        "--revision", default="HEAD", metavar="REV", help="what a run checks out, unless told otherwise (default: HEAD)"
    )
    add("--fetch", action="store_true", help="have the worker run `git fetch` before each new run")
    add("--key", type=Path, metavar="PRIVATE", help=argparse.SUPPRESS)
    common.add_set(parser)
    add("--cron", metavar="'M H D M W'", help="also start a run on this schedule")
    add("--timezone", default="UTC", metavar="ZONE", help="the schedule's, such as Asia/Shanghai (default: UTC)")
    add(
        "--program", default="passgate", metavar="PATH", help="passgate on the workers' host (default: from their PATH)"
    )
    silence = common.typed(Param("int", min=10, max=86400))
    add(
        "--patience",
        type=silence,
        default=120,
        metavar="SECONDS",
        help="the silence after which a worker counts as dead",
    )


def main(args: argparse.Namespace) -> int:
    team, root = Team(), Workspace.around().root
    path = find_flow(args.flow)
    flow = load_flow(path)
    parse_overrides(args.set, flow, root)  # the worker reads them again, from its worktree's root
    refuse_secrets(args.set)
    if args.repo and not args.repo.is_absolute():
        raise InputError(f"--repo {args.repo}: give the whole path that it has on the workers' host.")
    if args.key:
        raise InputError(f"--key: a worker signs nothing. {NO_KEY_HERE}")
    if not args.repo and not (root / ".git").exists():
        raise InputError(f"{root} is not a git repository. Run this in one, or name the workers' with --repo PATH.")
    repository = args.repo or root
    named = args.flow if args.flow in built_in_flows() else _as_the_worker_finds(path, root)
    command = [args.program, "remote", "work", named, f"--repo={repository}", f"--patience={args.patience}"]
    wanted = Deployment(
        flow=flow,
        name=args.name or repository.name,
        pool=args.pool,
        command=command + ["--fetch"] * args.fetch,
        revision=args.revision,
        settings=args.set,
        cron=args.cron,
        timezone=args.timezone,
        patience=args.patience,
    )
    made = register(team, wanted)
    lines = [
        f"Deployed {made['deployment']}"
        + (f", on the schedule '{args.cron}' ({args.timezone})." if args.cron else "."),
        "Whoever can trigger it, or hand in a patch, can run code on the worker.",
        f"On the host of {repository}: prefect worker start --pool {shlex.quote(args.pool)}",
        f"next: passgate remote start {shlex.quote(made['deployment'])}",
    ]
    emit(args, made | {"pool": args.pool, "repo": str(repository), "cron": args.cron}, "\n".join(lines))
    return Exit.OK


def _as_the_worker_finds(path: Path, root: Path) -> str:
    name = from_root(path, root)
    if Path(name).is_absolute() or not (root / ".git").exists():
        say(f"warning: the flow is not in a repository, so the workers' host needs it at {path.absolute()}")
        return str(path.absolute())
    if not git(root, "ls-files", "--", f":(literal){name}"):
        raise InputError(f"{name} is not in git, and a worker reads the flow from the run's commit. Commit it.")
    return f"./{name}"
