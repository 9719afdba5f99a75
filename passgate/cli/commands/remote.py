"""Start, follow and feed a run on a worker, through the Prefect server of PREFECT_API_URL."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from passgate.cli import common
from passgate.cli.output import say, table
from passgate.errors import InputError, near_miss
from passgate.remote import asking, reading

ONLY_A_COMMAND = True


def _work(args: argparse.Namespace) -> int:
    from passgate.remote.worker import work

    return work(args)


_ACTIONS: dict[str, tuple[Callable[[argparse.Namespace], int], str]] = {
    "start": (asking.start, "trigger a deployment, and follow the run as far as it goes"),
    "runs": (reading.runs, "list the server's deployed runs"),
    "status": (reading.status, "show where a run stands"),
    "next": (reading.next_, "say what to do now, and put the form on this machine"),
    "submit": (asking.submit, "hand in a note, files, a patch or a probe; the run then goes on"),
    "wait": (reading.wait, "follow a run until it waits or ends"),
    "run": (asking.run_, "resume a run, also one whose worker died"),
    "skip": (asking.skip, "skip an optional step, or the rest of a loop"),
    "revert": (asking.revert, "save the attempt and return the run's worktree to the round's base"),
    "abort": (asking.abort, "give a run up"),
    "fetch": (reading.fetch, "copy the report, pictures, evidence to read, page and bundle to this machine"),
    "work": (_work, "take a turn at a run; only a Prefect worker calls this"),
}
_RUN_HELP = "a run's name or id (default: the latest; for a change, the only open one)"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "actions:\n" + table([(f"  {name}", summary) for name, (_, summary) in _ACTIONS.items()])
    parser.add_argument("action", metavar="ACTION", help="one of those below")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="...", help="see: passgate remote ACTION --help")
    parser.set_defaults(parser_class=type(parser))


def _configure_action(parser: argparse.ArgumentParser, action: str) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object on stdout")
    if action == "work":
        add("flow")
        add("--repo", type=Path, required=True)
        add("--fetch", action="store_true")
        add("--key", type=Path)
        add("--patience", type=int, required=True)
    elif action == "start":
        add("deployment", metavar="DEPLOYMENT", help="FLOW/NAME, or either alone")
        add("--revision", metavar="REV", help="a commit in the worker's repository (default: the deployment's)")
    elif action != "runs":
        if action in ("submit", "skip"):
            add("step", metavar="STEP")
        else:
            add("named", nargs="?", metavar="RUN", help=_RUN_HELP)
        add("--run", metavar="RUN", help=_RUN_HELP)
    if action == "submit":
        add("files", nargs="*", type=Path, metavar="FILE", help="the note (default: the form), or the files to take in")
        add("--patch", type=Path, metavar="FILE", help="a patch to the round's base (default: this working tree)")
    if action in ("submit", "skip", "abort"):
        add("--reason", default="", required=action == "skip", help="why, for the record")
    if action == "run":
        add("--step", metavar="ID", help="take this step alone; refused if its gate is shut")
        add("--restart", action="store_true", help="take the run's worktree as a new base, on the record")
    if action == "fetch":
        add("-o", "--output", type=Path, metavar="DIR", help="where to put them (default: under .passgate/remote/)")
        add("--key", type=Path, metavar="PRIVATE", help="sign the bundle here, with a PEM key that no worker can read")
    if action in ("start", "run"):
        common.add_set(parser)
    if action in ("start", "run", "wait"):
        common.add_strict(parser)
    if action in ("start", "run", "submit", "skip", "revert", "abort"):
        add("--no-wait", action="store_true", help="return once it is queued, without the worker's answer")


def main(args: argparse.Namespace) -> int:
    if args.action not in _ACTIONS:
        hint = near_miss(args.action, _ACTIONS)
        raise InputError(f"'{args.action}' is not an action.{hint}\nSee: passgate remote --help")
    act, summary = _ACTIONS[args.action]
    parser = args.parser_class(prog=f"passgate remote {args.action}", description=summary, allow_abbrev=False)
    _configure_action(parser, args.action)
    try:
        return act(parser.parse_intermixed_args(args.words, argparse.Namespace(json=args.json)))
    except KeyboardInterrupt:
        say("What was sent stays sent, and the run goes on. `passgate remote wait` follows it again.")
        raise
