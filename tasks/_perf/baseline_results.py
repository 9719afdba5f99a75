"""What the baseline makes of each input. It is kept with a step's evidence, so that no later candidate pays again."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from passgate.errors import PassgateError, ToolError
from passgate.task import Context, digest_of

from .invoking import Compiled, Status
from .oracles import Oracle
from .witnesses import Input
from .workload import locked_settings, timings_of, wrong_build

FILE = "baseline-outputs.json"
_NOTHING = digest_of({})
_TERMS = ("workload.", "output.", "corpus.command", "pass", "python")


@dataclass
class Result:
    status: Status
    output: str
    """One digest for all that it wrote."""
    seconds: float
    runs_pass: bool
    reached: bool | None = None
    """Whether the input reached the last candidate's change."""

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def is_usable(self) -> bool:
        return self.ok and self.output != _NOTHING


class BaselineResults:
    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        context = oracle.context
        inputs = [context.repository.digests.path(context.input(name)) for name in context.params["workload.inputs"]]
        settings = locked_settings(context, *_TERMS)
        varying = asdict(replace(oracle.varying, notes=()))  # they differ by language
        self.terms = digest_of([oracle.builds["baseline"].facts["digest"], settings, inputs, varying])
        self._known = self._load(context)
        self._proven: set[str] = set()
        self.problems: list[str] = []

    def _load(self, context: Context) -> dict[str, Result]:
        for run, receipt in context.all_receipts():
            path = run.folder / str(receipt.dir) / FILE
            intact = FILE in receipt.files and context.repository.digests.file(path) == receipt.files[FILE]
            if intact and receipt.facts.get("terms") == self.terms:
                return {key: Result(**each) for key, each in json.loads(path.read_bytes()).items()}
        return {}

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps({key: asdict(each) for key, each in self._known.items()}))

    def known(self, given: Input) -> Result | None:
        return self._known.get(given.key(self._oracle.context))

    def of(self, given: Input, limit: float) -> Result:
        oracle = self._oracle
        known = self.known(given)
        if not known or (known.status == "timeout" and known.seconds < limit / 2):
            job = given.job(oracle.folder / "inputs")
            try:
                compiled = oracle.compile("baseline", job, limit, prove=given.setting not in self._proven)
            except ToolError:  # a made input may ask for more memory than there is
                if given.content is None or oracle.context.processes[-1]["ending"] != "killed":
                    raise
                return Result("SIGKILL", _NOTHING, limit, runs_pass=False)
            known = self._known[given.key(oracle.context)] = self.result_of(compiled)
            if compiled.ok and compiled.proof:
                self._proven.add(given.setting)
                self.problems += filter(None, [wrong_build(compiled, given.setting)])
            compiled.discard()
        return known

    def result_of(self, compiled: Compiled) -> Result:
        runs_pass = False
        with suppress(PassgateError):  # a corpus command need not log timings
            name = self._oracle.context.params["pass"]
            runs_pass = compiled.ok and bool(timings_of(self._oracle.context, compiled).total_us(name))
        return Result(compiled.status, self.output_of(compiled), compiled.outcome.seconds, runs_pass)

    def output_of(self, compiled: Compiled) -> str:
        return digest_of(compiled.written.digests(self._oracle.varying))
