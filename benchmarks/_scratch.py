"""A folder to run passgate in, with a Prefect server of its own that is stopped at the end."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder / "work"
        self.root.mkdir()
        self.env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
        self.env["PASSGATE_HOME"] = str(folder / "home")

    def passgate(self, *words: str | Path, code: int | None = 0) -> Any:
        """The command's JSON. Its progress goes to stderr."""
        command = [sys.executable, "-P", "-m", "passgate", *map(str, words), "--json"]
        done = subprocess.run(command, cwd=self.root, env=self.env, stdout=subprocess.PIPE, text=True)
        if code not in (None, done.returncode):
            sys.exit(f"passgate {words[0]} exited with {done.returncode}, and not {code}:\n{done.stdout[:3000]}")
        return json.loads(done.stdout)

    def facts(self, step: str) -> Any:
        receipts = (entry for entry in self.passgate("log")["entries"] if entry["kind"] == "receipt")
        return [receipt["facts"] for receipt in receipts if receipt["step"] == step][-1]


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="passgate-benchmark-") as name:
        made = Scratch(Path(name))
        try:
            yield made
        finally:
            made.passgate("server", "stop")


def settings(*assignments: str) -> list[str]:
    return [f"--set={assignment}" for assignment in assignments]
