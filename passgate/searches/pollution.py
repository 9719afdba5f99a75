"""Running the search for polluters on real test processes, for the step and for the command."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from passgate.analysis.failures.signature import Failure, failure_of
from passgate.analysis.pollution.listing import DRIVER, Listing
from passgate.analysis.pollution.model import Observation, Pollution
from passgate.analysis.pollution.search import find_polluters
from passgate.engine.context import step_environment, tail
from passgate.engine.process.children import Outcome, run_process
from passgate.errors import InputError, ToolError
from passgate.language import joined, phrase, t, translated

_START_SECONDS = 30.0
"""Starting Python and importing a module get at least this long, however short a test's limit is."""
_EXIT_SECONDS = 3.0
_STATES = (phrase("passed"), phrase("failed"), phrase("skipped"), phrase("unreached"))


@dataclass(frozen=True)
class Question:
    test: str
    args: Sequence[str]
    unittest: bool
    python: str | None
    timeout: float | None
    """For each test."""
    repeats: int
    most_runs: int
    env: Mapping[str, str] = field(default_factory=dict)


def pythons(search_path: str | None) -> list[str]:
    """Those to try, best first: an environment on PATH, passgate's own if it has pytest, then the system's."""
    found = shutil.which("python", path=search_path) or shutil.which("python3", path=search_path)
    own = [sys.executable] if find_spec("pytest") or not found else []
    if not found:
        return own
    activated = any((Path(found).parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return list(dict.fromkeys([found, *own] if activated else [*own, found]))


@dataclass(frozen=True)
class _Ran:
    events: list[dict[str, Any]]
    outcome: Outcome
    log: Path

    def first(self, *kinds: str) -> dict[str, Any] | None:
        return next((event for event in self.events if event["event"] in kinds), None)

    @property
    def busy_with(self) -> str:
        return str(next((event["name"] for event in reversed(self.events) if "name" in event), ""))

    @property
    def ending(self) -> str:
        return t("hung") if self.outcome.ending == "stopped" else self.outcome.describe()

    @property
    def last_lines(self) -> str:
        lines = [line for line in tail(self.log, 6).splitlines() if not line.startswith((" ", "Traceback"))]
        return "".join(f"\n  | {line}" for line in lines[-4:])


class _Watch:
    """Tells when the driver has reported nothing for too long. A limit on the whole run would blame a bystander."""

    def __init__(self, events: Path, timeout: float | None) -> None:
        self._events, self._timeout = events, timeout or float("inf")
        self._read, self._since, self._allowed = 0, time.monotonic(), max(self._timeout, _START_SECONDS)

    def __call__(self) -> bool:
        with self._events.open("rb") as file:
            file.seek(self._read)
            news = file.read()
        if news:
            self._read, self._since = self._read + len(news), time.monotonic()
            if b'{"event": "done"' in news:
                self._allowed = _EXIT_SECONDS
            elif b'{"event": "start"' in news:
                self._allowed = self._timeout
        return time.monotonic() - self._since > self._allowed


def polluters_here(question: Question, keep_logs_in: Path | None, say: Callable[[str], None]) -> Pollution:
    """A search in the current folder, outside any run."""

    def execute(argv: list[str], env: Mapping[str, str], **options: Any) -> Outcome:
        return run_process(argv, cwd=Path.cwd(), env={**step_environment(), **env}, **options)

    with tempfile.TemporaryDirectory(prefix="passgate-polluter-") as logs:
        if keep_logs_in:
            keep_logs_in.mkdir(parents=True, exist_ok=True)
            logs = tempfile.mkdtemp(prefix="polluter-", dir=keep_logs_in)
            say(t("The logs are in {}", logs))
        return PolluterSearch(question, Path.cwd(), Path(logs), execute, say).run()


@dataclass
class PolluterSearch:
    question: Question
    cwd: Path
    logs: Path
    execute: Callable[..., Outcome]
    """As `Context.execute`."""
    say: Callable[[str], None]
    record: Callable[[dict[str, Any]], None] | None = None
    recorded: Iterable[dict[str, Any]] = ()
    """What `record` was given in an interrupted search, which is not run again."""

    def __post_init__(self) -> None:
        self._recorded: dict[str, list[Observation]] = defaultdict(list)
        for entry in self.recorded:
            failure = entry["seen"]["failure"] and Failure(**entry["seen"]["failure"])
            self._recorded[entry["request"]].append(Observation(**entry["seen"] | {"failure": failure}))
        self._python, self._victim, self._runs = "", "", 0

    def run(self) -> Pollution:
        question = self.question
        listing = self._list()
        self._victim = victim = listing.resolve(question.test)
        failures: dict[tuple[str, ...], Failure] = {}

        def attempt(items: tuple[str, ...]) -> Observation:
            seen = self._observe(listing.request(items, victim))
            tests = sum(item in listing.tests for item in items)
            company = t("tests before it: {}, other modules: {}", tests, len(items) - tests) if items else t("alone")
            self.say(t("run {}: {} ({})", self._runs, translated(seen.state), company))
            if seen.failure:
                failures[items] = seen.failure
            return seen

        result = find_polluters(listing.suite, victim, attempt, question.repeats, question.most_runs)
        if result.polluters or result.needs or () in failures:
            result.command = listing.command(self._python, result.polluters, victim, question.env)
        if result.polluters and not question.unittest and not result.intermittent:
            seen = self._observe({"args": listing.arguments(result.polluters, victim)[2:]})
            if seen.failure != failures[tuple(result.polluters)]:
                why = t("Given ids, pytest or a plugin may collect or order the tests otherwise.")
                result.reasons.append(t("The command did not show the failure when it was tried. {}", why))
        result.runs = self._runs
        return result

    def _list(self) -> Listing:
        question = self.question
        path = question.env.get("PATH")
        choices = [os.path.expanduser(question.python)] if question.python else pythons(path)  # noqa: PTH111
        for self._python in choices:
            if not shutil.which(self.cwd / self._python if "/" in self._python else self._python, path=path):
                raise InputError(t("the Python '{}' is not found. Name the one that runs your tests.", self._python))
            ran = self._start({"list": True, "args": list(question.args)})
            if not ran.first("no_pytest"):
                break
        else:
            message = phrase("pytest is not installed in {}. Name the Python that runs your tests, or choose unittest.")
            raise InputError(t(message, joined(choices, " or ", " 或 ")))
        found = ran.first("listed")
        if not found or (not found["tests"] and not found["broken"]):
            cause = t("{} {} while collecting {}", self._python, ran.ending, ran.busy_with or t("the tests"))
            cause = t("{} collected no tests", self._python) if ran.first("done") else cause
            raise InputError(t("{}. Check the arguments and the Python.", cause) + ran.last_lines)
        listing = Listing(question.unittest, self.cwd, **{k: v for k, v in found.items() if k != "event"})
        self.say(t("run {}: collected {} tests with {}", self._runs, len(listing.tests), self._python))
        return listing

    def _start(self, request: dict[str, Any]) -> _Ran:
        self._runs += 1
        log = self.logs / f"run-{self._runs:03}.log"
        log.write_bytes(b"")
        with tempfile.TemporaryDirectory(prefix="passgate-polluter-") as folder:
            events, file = Path(folder, "events"), Path(folder, "request")
            events.touch()
            common = {"victim": self._victim, "unittest": self.question.unittest, "cache": f"{folder}/cache"}
            file.write_text(json.dumps(request | common | {"events": str(events)}))
            env = {"PYTHONDONTWRITEBYTECODE": "1", "HYPOTHESIS_STORAGE_DIRECTORY": f"{folder}/hypothesis"}
            argv, watch = [self._python, str(DRIVER), str(file)], _Watch(events, self.question.timeout)
            outcome = self.execute(argv, env={**env, **self.question.env}, log=log, stop_when=watch)
            if outcome.ending == "timeout":
                raise ToolError(t("the search reached the step's time limit. Run it again to go on from here."))
            return _Ran([json.loads(line) for line in events.read_text().split("\n")[:-1]], outcome, log)

    def _observe(self, request: dict[str, Any]) -> Observation:
        key = hashlib.sha256(json.dumps([self._python, request]).encode()).hexdigest()[:16]
        if self._recorded[key]:
            self._runs += 1
            return self._recorded[key].pop(0)
        seen = self._judge(self._start(request))
        if self.record:
            self.record({"request": key, "seen": asdict(seen)})
        return seen

    def _judge(self, ran: _Ran) -> Observation:
        if failed := ran.first("failed"):
            place = t(" (at {})", failed["places"][-1]) if failed["places"] else ""
            return Observation("failed", self._signature(failed, ran.log), failed["error"] + place)
        if ended := ran.first("passed", "skipped"):
            return Observation(ended["event"])
        outcome, busy = ran.outcome, ran.busy_with
        if busy == self._victim:
            if outcome.ending == "stopped":
                return Observation("failed", Failure("hang", "", ""), t("a hang of over {:g} s", self.question.timeout))
            failure = Failure("signal" if outcome.signal else "exit", outcome.signal or str(outcome.exit_code), "")
            return Observation("failed", failure, "Python " + ran.ending)
        if busy and not ran.first("absent"):
            words = t("Python {} in {}, before {} could run.", ran.ending, busy, self._victim)
            return Observation("unreached", words=words, blocker=busy)
        words = t("it was not collected this time. Its id must be the same in every run.") + ran.last_lines
        return Observation("unreached", words=words)

    def _signature(self, failed: dict[str, Any], log: Path) -> Failure:
        """An assertion is known by its place alone: the values that it shows change with the tests that ran before."""
        text = "AssertionError"
        if not failed["assertion"]:
            error = log.with_suffix(".error.log")
            error.write_text(failed["error"] + "\n", "utf-8", "replace")
            failure = failure_of(error, exit_code=1, signal=None, timed_out=False, roots=[self.cwd])
            text = failure.text if failure else ""
        return Failure("exit", "1", "\n".join([text, *failed["places"]]))
