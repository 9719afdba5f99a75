#!/usr/bin/env python3
"""Runs passgate.cli.runbook.parse_pass_perf: in the checkout's .venv if there is one, else in this Python."""

import os
import sys
from pathlib import Path

checkout = Path(__file__).resolve().parents[1]
python = checkout / ".venv" / "bin" / "python"
if (checkout / "passgate" / "cli").is_dir() and python.exists():
    call = "from passgate.cli.runbook.parse_pass_perf import entry; raise SystemExit(entry())"
    os.execv(python, [str(python), "-P", "-c", call, *sys.argv[1:]])  # -P: nothing is imported from the user's folder

try:
    from passgate.cli.runbook.parse_pass_perf import entry
except ImportError as error:
    print(f"{sys.executable} cannot import passgate ({error}). Install it, or run scripts/setup.", file=sys.stderr)
    sys.exit(2)
sys.exit(entry())
