"""Serve passgate's commands to a coding agent, by the Model Context Protocol on stdin and stdout."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from passgate.agents import mcp_tools
from passgate.cli.output import say
from passgate.cli.progress import Terminal
from passgate.errors import Exit
from passgate.language import t


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dir", type=Path, default=Path(), help=t("the repository (default: the current folder)"))
    parser.add_argument("--job", type=int, help=argparse.SUPPRESS)  # the server starts one such process for each call


def main(args: argparse.Namespace) -> int:
    os.chdir(args.dir)
    if args.job:
        with os.fdopen(args.job, "r+b") as file:
            mcp_tools.answer(file, mcp_tools.Tools(say, Terminal()))
    else:
        from passgate.agents.mcp_server import serve

        serve([sys.executable, "-P", "-m", "passgate"])
    return Exit.OK
