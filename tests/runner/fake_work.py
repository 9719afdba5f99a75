"""A stand-in for RunDriver whose journal is a JSON file.

As a script, `fake_work.py FOLDER STEP...` executes it and prints the outcome.
A step's name says what it does: `shut`, `fail`, `wait`, `report`, `odd`, `hold` and `raise-*`. Any other passes.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from passgate.errors import InputError, ToolError
from passgate.runner.execution import execute

ERRORS = {"input": InputError("bad input"), "timeout": TimeoutError("slow disk"), "bug": ValueError("a bug")}


class FakeWork:
    flow_name = "fake/flow"

    def __init__(self, folder, steps):
        self.folder, self.steps, self.run_id = folder, steps, folder.name
        self.file = folder / "journal.json"
        self.journal = json.loads(self.file.read_text()) if self.file.exists() else {"attached": [], "done": []}
        self.stopped = None

    def record(self, key, value):
        self.journal[key].append(value)
        self.file.write_text(json.dumps(self.journal))

    def flow_run_id(self):
        return self.journal["attached"][-1] if self.journal["attached"] else None

    def attach(self, flow_run_id):
        self.record("attached", flow_run_id)

    def next_step(self):
        step = next((step for step in self.steps if step not in self.journal["done"]), None)
        if step == "wait":
            self.stopped = ("waiting", "root-cause", "write the note")
        return None if self.stopped else step

    def gate(self, step):
        if step == "shut":
            self.stopped = ("refused", step, "the gate is shut")
            return ["no build", "no tests"]
        return []

    def perform(self, step):
        assert threading.current_thread() is threading.main_thread()
        if step.startswith("raise-"):
            raise ERRORS[step.removeprefix("raise-")]
        if step == "hold":
            self.hold()
        if step == "fail":
            self.stopped = ("failed", step, "the step failed")
            return SimpleNamespace(ok=False, summary="exit code 2", report=None)
        report = self.folder / "report.md" if step == "report" else None
        if report:
            report.write_text("# 报告\n", encoding="utf-8")
        self.record("done", step)
        return SimpleNamespace(ok=True, summary="a\0b\udcff {c}" if step == "odd" else f"did {step}", report=report)

    def hold(self):
        try:
            (self.folder / "holding").touch()
            while not (self.folder / "release").exists():
                time.sleep(0.05)
        except KeyboardInterrupt:
            (self.folder / "interrupted").touch()
            raise

    def status(self):
        return self.stopped or ("done", None, "all done")


def main(folder, *steps):
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    assert "prefect" not in sys.modules
    before, said, raised = (dict(os.environ), Path.cwd()), [], None
    try:
        execute(FakeWork(Path(folder), steps), said.append)
    except BaseException as error:
        raised = next((name for name, known in ERRORS.items() if known is error), None)
        if not raised and not isinstance(error, KeyboardInterrupt | ToolError | InputError):
            raise
        raised = raised or f"{type(error).__name__}: {error}"
    assert (dict(os.environ), Path.cwd()) == before
    assert signal.getsignal(signal.SIGTERM) is signal.default_int_handler
    print(json.dumps({"raised": raised, "said": said}))


if __name__ == "__main__":
    main(*sys.argv[1:])
