"""Serve passgate's commands to a coding agent, by the Model Context Protocol on stdin and stdout."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dir", type=Path, default=Path(), help="the repository (default: the current folder)")


def main(args: argparse.Namespace) -> int:
    os.chdir(args.dir)
    from passgate.agents.mcp_server import serve

    serve([sys.executable, "-P", "-m", "passgate"])
    return Exit.OK
