"""The entry point: picks the command, and is the one place that turns exceptions into terminal output.

A command is a module of this package with `configure(parser)` and `main(args) -> int`. Only the chosen one is
imported, which is what keeps `status` quick.
"""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import takewhile
from types import ModuleType
from typing import NoReturn

from passgate import __version__, language
from passgate.cli.output import say, table
from passgate.errors import Exit, InputError, PassgateError, near_miss
from passgate.masking import mask

COMMANDS = {
    "Set up": {
        "demo": "watch a real optimisation run on a small compiler",
        "init": "write passgate.yaml for this repository",
        "doctor": "check tools and settings before a long build",
        "flows": "list the built-in flows, or show one",
    },
    "Drive a run": {
        "start": "make a run of a flow and go as far as it can",
        "run": "resume a run",
        "status": "show where a run stands",
        "next": "say what to do now, with the form to fill",
        "submit": "hand in a note, or end an edit",
        "try": "build, test and time the working tree once; never evidence",
        "shelve": "park a change until the edit opens",
        "revert": "save the attempt and return to the round's base",
        "skip": "skip an optional step, or the rest of a loop",
        "abort": "give a run up",
    },
    "Read a run": {
        "report": "show or copy a run's report",
        "verify": "check that a run is finished, intact and of this source",
        "log": "show a run's journal, or a step's output",
        "runs": "list the runs here",
        "ui": "open Prefect's UI",
    },
    "Review a run": {
        "page": "write a run as one HTML page that works offline",
        "export": "pack a run for a reviewer, and sign it",
        "history": "show a Pass's time across runs and commits",
    },
    "Agents": {
        "guard": "say whether a path may be edited now",
        "mcp": "serve these commands to a coding agent",
    },
    "Teams": {
        "deploy": "register a flow on a Prefect server, for a work pool",
        "remote": "start, follow and feed a run on a worker",
    },
    "Analyse files": {
        "passes": "rank the Passes in a compiler's log",
        "hotspots": "list the hot functions of a profile",
        "flamegraph": "draw a profile, or the difference of two",
        "environment": "show the versions and variables that decide a result",
        "sanitizer": "judge a memory checker's log",
        "overflow": "find the first operator that makes Inf or NaN in a dump",
        "compare": "compare tensors with golden ones, and name the first that is wrong",
        "profile": "say where an NPU profile's time goes",
        "audit": "check an ONNX model before it reaches the device",
    },
    "Hunt a bug": {
        "digest": "show a log's first error, and what to try next",
        "bisect": "find the commit that broke a command, or slowed a Pass",
        "polluter": "find the earlier tests that make a test fail",
        "twins": "list the other occurrences and callers of faulty code",
    },
    "Tidy": {
        "gc": "delete builds that no open run needs",
        "server": "show or stop the embedded Prefect server",
    },
}
_SUMMARIES = {name: summary for group in COMMANDS.values() for name, summary in group.items()}
_BRIEF = ("status", "guard")
"""These end before their garbage could matter, so it is not searched for."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee: {self.prog} --help")


def _usage() -> str:
    groups = (
        f"{title}:\n" + table([(f"  {name:<11}", summary) for name, summary in group.items()])
        for title, group in COMMANDS.items()
    )
    return "usage: passgate COMMAND [--json] [--help] ...\n\n" + "\n\n".join(groups)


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
        raise InputError(f"'{name}' is not a command.{near_miss(name, _SUMMARIES)}\nSee: passgate --help")
    command = _import(f"passgate.cli.commands.{'try_' if name == 'try' else name}")
    # Asking for the terminal's width imports shutil, and with it lzma and bz2, so only help does.
    layout = partial(argparse.HelpFormatter, width=120 if {"-h", "--help"}.isdisjoint(rest) else None)
    parser = _Parser(prog=f"passgate {name}", description=command.__doc__, formatter_class=layout, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="print one JSON object on stdout")
    command.configure(parser)
    # Intermixed parsing drops a `--` that no positional precedes, and then takes the options after it for ours.
    parse = parser.parse_args if getattr(command, "ONLY_A_COMMAND", False) else parser.parse_intermixed_args
    with _uncollected() if name in _BRIEF else nullcontext():
        return int(command.main(parse(rest)))


def _save_traceback(argv: Sequence[str]) -> str:
    import tempfile
    import traceback

    mask.learn(list(argv))
    with tempfile.NamedTemporaryFile("w", prefix="passgate-bug-", suffix=".txt", delete=False) as file:
        words, trace = mask.hidden(list(argv)), mask.masked(traceback.format_exc())
        file.write(f"passgate {__version__} on Python {sys.version}\n{words!a}\n\n{trace}")
    return file.name


def main(argv: Sequence[str] | None = None) -> int:
    return guarded("passgate", sys.argv[1:] if argv is None else argv, _dispatch)


def guarded(name: str, argv: Sequence[str], action: Callable[[Sequence[str]], int]) -> int:
    """Run a program's body, and turn whatever it raises into a message and an exit code."""
    language.choose()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup's choice stands
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            return action(argv)
        except Exception as error:
            # A library, such as Prefect, may fail as it tidies up after an interrupt.
            if isinstance(error.__context__, KeyboardInterrupt) and not isinstance(error, PassgateError):
                raise error.__context__ from None
            raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 128 + signal.SIGPIPE  # never 0: the verdict went unsaid, and a run may have been cut short
    except PassgateError as error:
        code, message = error.exit_code, str(error)
    except KeyboardInterrupt:
        code, message = Exit.INTERRUPTED, "interrupted."
        if argv and argv[0] in ("start", "run"):
            message += " Finished steps are kept, and `passgate run` resumes."
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        wrong_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError)
        code = Exit.USAGE if wrong_path else Exit.FAILED
        message = f"{where}{error.strerror or error}. Put that right, then run the command again."
    except Exception as error:
        code = Exit.BUG
        message = f"a bug in passgate: {error!r}\nPlease report it with {_save_traceback(argv)}"
    mask.learn(list(argv))
    message = mask.masked(mask.shown(message))
    say(f"{name}: {message}")
    # A helper script's arguments, and those after `--`, are another command's.
    if name == "passgate" and "--json" in takewhile("--".__ne__, argv):
        print(json.dumps({"error": message, "exit_code": int(code)}))
    return code
