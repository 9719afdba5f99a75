"""Arguments that several commands share, and printing an operation's result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from passgate.cli.output import emit
from passgate.engine.definition import Param
from passgate.engine.flow.params import coerce
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.language import phrase, t
from passgate.operations.results import Result

if TYPE_CHECKING:
    import argparse

_RUN_HELP = phrase("a run's id, number or folder (default: the latest)")


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help=t(_RUN_HELP))


def add_run_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", metavar="RUN", help=t(_RUN_HELP))


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=t("override a setting"))


def add_strict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help=t("exit 1 if the run ends with warnings"))


def typed(shape: Param) -> Callable[[str], Any]:
    """An option's type, which takes what a setting of that shape does."""
    from argparse import ArgumentTypeError

    def convert(text: str) -> Any:
        try:
            return coerce(shape, text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from error

    return convert


def find_run(args: argparse.Namespace) -> Run:
    return Run.find(Workspace.around(), args.run)


def show(args: argparse.Namespace, result: Result) -> int:
    if args.json or result.text:
        emit(args, result.json() if args.json else {}, result.text)
    return result.exit_code
