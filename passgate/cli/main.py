"""The entry point: picks the command, and prints what it raises.

A command is a module of `commands` with `configure(parser)` and `main(args) -> int`. Only the chosen one is
imported, which is what keeps `status` quick.
"""

from __future__ import annotations

import gc
import importlib
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from types import ModuleType, SimpleNamespace
from typing import NoReturn

from passgate import __version__, language
from passgate._util.columns import table
from passgate.cli.output import say
from passgate.errors import Exit, InputError, near_miss
from passgate.language import phrase, t, translated

COMMANDS = {
    phrase("Set up"): {
        "demo": phrase("watch a real optimisation run on a small compiler"),
        "init": phrase("write passgate.yaml for this repository"),
        "doctor": phrase("check tools and settings before a long build"),
        "flows": phrase("list the built-in flows, or show one"),
    },
    phrase("Drive a run"): {
        "start": phrase("make a run of a flow and go as far as it can"),
        "run": phrase("resume a run"),
        "status": phrase("show where a run stands"),
        "next": phrase("say what to do now, with the form to fill"),
        "submit": phrase("hand in a note, or end an edit"),
        "try": phrase("build, test and time the working tree once; never evidence"),
        "shelve": phrase("park a change until the edit opens"),
        "revert": phrase("save the attempt and return to the round's base"),
        "skip": phrase("skip an optional step, or the rest of a loop"),
        "abort": phrase("give a run up"),
    },
    phrase("Read a run"): {
        "report": phrase("show or copy a run's report"),
        "verify": phrase("check that a run is finished, intact and of this source"),
        "log": phrase("show a run's journal, or a step's output"),
        "runs": phrase("list the runs here"),
        "ui": phrase("open Prefect's UI"),
    },
    phrase("Review a run"): {
        "page": phrase("write a run as one HTML page that works offline"),
        "export": phrase("pack a run for a reviewer, and sign it"),
        "reproduce": phrase("measure a bundle's two sources again on this machine"),
        "history": phrase("show a Pass's time across runs and commits"),
    },
    phrase("Agents"): {
        "guard": phrase("say whether a path may be edited now"),
        "mcp": phrase("serve these commands to a coding agent"),
    },
    phrase("Teams"): {
        "deploy": phrase("register a flow on a Prefect server, for a work pool"),
        "remote": phrase("start, follow and feed a run on a worker"),
    },
    phrase("Analyse files"): {
        "passes": phrase("rank the Passes in a compiler's log"),
        "hotspots": phrase("list the hot functions of a profile"),
        "flamegraph": phrase("draw a profile, or the difference of two"),
        "environment": phrase("show the versions and variables that decide a result"),
        "sanitizer": phrase("judge a memory checker's log"),
        "capture": phrase("record a dump of a PyTorch program, with no change to it"),
        "overflow": phrase("find the first operator that makes Inf or NaN in a dump"),
        "compare": phrase("compare tensors with golden ones, and name the first that is wrong"),
        "profile": phrase("say where an NPU profile's time goes"),
        "audit": phrase("check an ONNX model before it reaches the device"),
    },
    phrase("Find a bug"): {
        "digest": phrase("show a log's first error, and what to try next"),
        "bisect": phrase("find the commit that broke a command, or slowed a Pass"),
        "polluter": phrase("find the earlier tests that make a test fail"),
        "twins": phrase("list the other occurrences and callers of faulty code"),
    },
    phrase("Tidy"): {
        "gc": phrase("delete builds that no open run needs"),
        "server": phrase("show or stop the embedded Prefect server"),
    },
}
_SUMMARIES = {name: summary for group in COMMANDS.values() for name, summary in group.items()}
_BRIEF = ("status", "guard", "passes")
"""These end before their garbage could matter, so it is not searched for."""


def _usage() -> str:
    groups = (
        f"{t(title)}:\n" + table([(f"  {name:<11}", t(summary)) for name, summary in group.items()])
        for title, group in COMMANDS.items()
    )
    return "\n\n".join([t("usage:") + " passgate COMMAND [--json] [--help] ...", *groups])


@contextmanager
def _uncollected() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _import(name: str) -> ModuleType:
    """Imports make no garbage. Searching them for it, now and again at exit, is a tenth of what `status` costs."""
    if name not in sys.modules and gc.isenabled():
        with _uncollected():
            importlib.import_module(name)
            gc.freeze()
    return importlib.import_module(name)


def _dispatch(argv: Sequence[str]) -> int:
    if not argv or argv[0] in ("-h", "--help", "help"):
        print(_usage())
        return Exit.OK if argv else Exit.USAGE
    if argv[0] == "--version":
        print(f"passgate {__version__}")
        return Exit.OK
    name, *rest = [argv[1], argv[0], *argv[2:]] if argv[0] == "--json" and argv[1:] else argv
    if name not in _SUMMARIES:
        raise InputError(t("'{}' is not a command.{}\nSee: passgate --help", name, near_miss(name, _SUMMARIES)))
    command = _import(f"passgate.cli.commands.{'try_' if name == 'try' else name}")
    with _uncollected() if name in _BRIEF else nullcontext():
        if name == "status" and rest in ([], ["--json"]):  # nothing to parse, and argparse would be 5% of its time
            return int(command.main(SimpleNamespace(run=None, json=bool(rest))))
        from passgate.cli.parser import Parser

        about = translated(str(command.__doc__).strip())
        parser = Parser(prog=f"passgate {name}", description=about, allow_abbrev=False)
        parser.add_argument("--json", action="store_true", help=t("print one JSON object on stdout"))
        command.configure(parser)
        # Intermixed parsing drops a `--` that no positional precedes, and then takes the options after it for ours.
        parse = parser.parse_args if getattr(command, "ONLY_A_COMMAND", False) else parser.parse_intermixed_args
        return int(command.main(parse(rest)))


def main(argv: Sequence[str] | None = None) -> int:
    return guarded("passgate", sys.argv[1:] if argv is None else argv, _dispatch)


def entry() -> NoReturn:
    """The program. A brief command leaves nothing to tidy, and Python's own way out would be a tenth of its time."""
    code = main()
    if sys.argv[1:] and sys.argv[1] in _BRIEF:
        sys.stdout.flush()
        os._exit(code)
    sys.exit(code)


def guarded(name: str, argv: Sequence[str], action: Callable[[Sequence[str]], int]) -> int:
    """Run a program's body, and turn whatever it raises into a message and an exit code."""
    language.choose("zh" if {"language=zh", "--set=language=zh"} & set(takewhile("--".__ne__, argv)) else None)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup's choice stands
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        if (wanted := os.environ.get(language.VARIABLE)) and not wanted.lower().startswith(language.LANGUAGES):
            message = t("{} is '{}'. Set it to en for English or zh for Chinese.", language.VARIABLE, wanted)
            raise InputError("\n".join(language.said(message, each) for each in language.LANGUAGES))
        return action(argv)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 128 + signal.SIGPIPE  # never 0: the verdict went unsaid, and a run may have been cut short
    except (Exception, KeyboardInterrupt) as error:
        from passgate.operations.failures import failure

        failed = failure(error, argv)
    say(f"{name}: {failed.text}")
    # A helper script's arguments, and those after `--`, are another command's.
    if name == "passgate" and "--json" in takewhile("--".__ne__, argv):
        print(json.dumps(failed.json()))
    return failed.exit_code
