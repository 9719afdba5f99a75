"""Start, follow and feed a run on a worker, through the Prefect server of PREFECT_API_URL."""

import argparse
from pathlib import Path

from passgate._util.columns import table
from passgate.cli import common
from passgate.cli.output import say
from passgate.cli.parser import Parser
from passgate.cli.progress import Terminal
from passgate.errors import InputError, near_miss
from passgate.language import phrase, t
from passgate.operations.results import Result
from passgate.remote import asking, reading
from passgate.remote.team import Team

ONLY_A_COMMAND = True

_ACTIONS = {
    "start": phrase("trigger a deployment, and follow the run as far as it goes"),
    "runs": phrase("list the server's deployed runs"),
    "status": phrase("show where a run stands"),
    "next": phrase("say what to do now, and put the form on this machine"),
    "submit": phrase("hand in a note, files, a patch or a probe; the run then goes on"),
    "wait": phrase("follow a run until it waits or ends"),
    "run": phrase("resume a run, also one whose worker died"),
    "skip": phrase("skip an optional step, or the rest of a loop"),
    "revert": phrase("save the attempt and return the run's worktree to the round's base"),
    "abort": phrase("give a run up"),
    "fetch": phrase("copy the report, pictures, evidence to read, page and bundle to this machine"),
    "work": phrase("take a turn at a run; only a Prefect worker calls this"),
}
_CHANGES = ("run", "submit", "skip", "revert", "abort")
_RUN_HELP = phrase("a run's name or id (default: the latest; for a change, the only open one)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = t("actions:\n") + table([(f"  {name}", t(summary)) for name, summary in _ACTIONS.items()])
    parser.add_argument("action", metavar="ACTION", help=t("one of those below"))
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="...", help=t("see: passgate remote ACTION --help"))


def _configure_action(parser: argparse.ArgumentParser, action: str) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help=t("print one JSON object on stdout"))
    if action == "work":
        add("flow")
        add("--repo", type=Path, required=True)
        add("--fetch", action="store_true")
        add("--key", type=Path)
        add("--patience", type=int, required=True)
    elif action == "start":
        add("deployment", metavar="DEPLOYMENT", help=t("FLOW/NAME, or either alone"))
        add("--revision", metavar="REV", help=t("a commit in the worker's repository (default: the deployment's)"))
    elif action != "runs":
        if action in ("submit", "skip"):
            add("step", metavar="STEP")
        else:
            add("named", nargs="?", metavar="RUN", help=t(_RUN_HELP))
        add("--run", metavar="RUN", help=t(_RUN_HELP))
    if action == "submit":
        add("files", nargs="*", type=Path, metavar="FILE", help=t("the note (default: the form), or files to take in"))
        add("--patch", type=Path, metavar="FILE", help=t("a patch to the round's base (default: this working tree)"))
    if action in ("submit", "skip", "abort"):
        add("--reason", default="", required=action == "skip", help=t("why, for the record"))
    if action == "run":
        add("--step", metavar="ID", help=t("take this step alone; refused if its gate is shut"))
        add("--restart", action="store_true", help=t("take the run's worktree as a new base, on the record"))
    if action == "fetch":
        add("-o", "--output", type=Path, metavar="DIR", help=t("where to put them (default: under .passgate/remote/)"))
        add("--key", type=Path, metavar="PRIVATE", help=t("sign the bundle with a PEM key that no worker can read"))
    if action in ("start", "run"):
        common.add_set(parser)
    if action in ("start", "run", "wait"):
        common.add_strict(parser)
    if action == "start" or action in _CHANGES:
        returns = t("return once it is queued, without the worker's answer")
        add("--no-wait", dest="wait", action="store_false", help=returns)


def main(args: argparse.Namespace) -> int:
    if (action := args.action) not in _ACTIONS:
        hint = near_miss(action, _ACTIONS)
        raise InputError(t("'{}' is not an action.{}\nSee: passgate remote --help", action, hint))
    parser = Parser(prog=f"passgate remote {action}", description=t(_ACTIONS[action]), allow_abbrev=False)
    _configure_action(parser, action)
    args = parser.parse_intermixed_args(args.words, argparse.Namespace(json=args.json, named=None))
    try:
        return common.show(args, _act(action, args))
    except KeyboardInterrupt:
        say(t("What was sent stays sent, and the run goes on. `passgate remote wait` follows it again."))
        raise


def _act(action: str, args: argparse.Namespace) -> Result:
    if action == "work":
        from passgate.remote.worker import Job, work

        return work(Job(args.flow, args.repo, args.fetch, args.key, args.patience, say, Terminal()))
    if action == "runs":
        return reading.runs(Team())
    options = {key: value for key, value in vars(args).items() if key not in ("json", "run", "named")}
    if action == "start":
        return asking.start(options.pop("deployment"), say, settings=options.pop("set"), **options)
    run = Team().find(args.run or args.named, to_change=action in _CHANGES)
    match action:
        case "status":
            return reading.status(run)
        case "next":
            return reading.next_action(run)
        case "fetch":
            return reading.fetch(run, passphrase=_passphrase, **options)
        case "run":
            return asking.resume(run, say, settings=options.pop("set"), **options)
        case "wait":
            return reading.wait(run, say, **options)
        case "submit":
            return asking.submit(run, say, **options)
        case "skip":
            return asking.skip(run, say, **options)
        case "revert":
            return asking.revert(run, say, **options)
    return asking.abort(run, say, **options)


def _passphrase(key: Path) -> bytes:
    from passgate.cli.commands import export  # only for a key, since it imports all that writes a bundle

    return export._passphrase(key)
