"""Plays a story once undisturbed, and then again and again with kills, comparing the two after each kill."""

import contextlib
import json
import multiprocessing
import random
import re
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from unittest import mock

from passgate.runner.execution import execute
from tests.hardening.moments import Moment, Ticks, adopt_orphans, survivors
from tests.hardening.stories import STORIES, Command
from tests.tasks.paper_compiler import Paper

PATIENCE_SECONDS = 20
_KILLS_A_PLAY = 40
_RARE = {"command": 4, "tree": 5}
"""Few commands have these moments, so they are chosen more often in those that do."""
# The facts that do not depend on a clock or a path, besides those that are true or false.
_STEADY_FACTS = ("verdict", "first", "count", "ran", "passed", "runs", "pairs", "files", "sections", "imported")
_OWN_ENTRY = {"start": "start", "restart": "restart", "submit": "receipt", "skip": "receipt"}


class Fault(AssertionError):
    pass


@dataclass
class Tally:
    kills: list[tuple[str, Moment]] = field(default_factory=list)
    """Each with the name of the command that it hit."""
    plays: int = 0
    faults: list[str] = field(default_factory=list)


@dataclass
class Outcome:
    """How things stand after a command."""

    status: dict
    receipts: list
    files: dict
    verifies: bool


def _entries(project):
    """Read without passgate, which is on trial."""
    journals = list(project.root.glob(".passgate/runs/[!.]*/journal.jsonl"))
    _insist(len(journals) < 2, "there are two runs")
    return [json.loads(line) for journal in journals for line in journal.read_bytes().split(b"\n")[:-1]]


def _essence(receipt):
    facts = receipt.get("facts", {})
    names = (name for name in receipt.get("files", ()) if name.split("/")[0] not in receipt.get("bulk", ()))
    return {
        **{key: receipt.get(key) for key in ("step", "round", "outcome", "source")},
        "facts": {key: value for key, value in facts.items() if key in _STEADY_FACTS or isinstance(value, bool)},
        "files": sorted(re.sub(r"^\d{3}-", "", name) for name in names),  # less an attempt's number
    }


def _files(project):
    names = project.git("ls-files", "-z", "-co", "--exclude-standard", "-x", "__pycache__").split("\0")[:-1]
    return {name: path.read_text() for name in names if (path := project.root / name).exists()}


def _observe(project):
    receipts = [_essence(entry) for entry in _entries(project) if entry["kind"] == "receipt"]
    if not _entries(project):
        return Outcome({}, receipts, _files(project), False)
    status = project("status", "--json")
    _insist(status.code == 0, f"status exits {status.code}: {status.text}")
    current = {key: status.json[key] for key in ("state", "next")}
    current["steps"] = {step["id"]: step["state"] for step in status.json["steps"]}
    current["warned"] = [warning["step"] for warning in status.json["warnings"]]
    return Outcome(current, receipts, _files(project), project("verify").code == 0)


def _insist(condition, message):
    if not condition:
        raise Fault(message)


def _compare(what, got, wanted):
    if isinstance(got, list):
        got, wanted = dict(enumerate(got)), dict(enumerate(wanted))
    for key in {**got, **wanted}:
        _insist(got.get(key) == wanted.get(key), f"{what} ({key}): {got.get(key)!r}, not {wanted.get(key)!r}")


class Campaign:
    """It takes its process over, so give it one of its own."""

    def __init__(self, flow, folder):
        self.flow, self.story, self.folder = flow, STORIES[flow], folder
        self.tally = Tally()
        self.ticks = Ticks()
        adopt_orphans()
        self.traces, self.outcomes = {}, {}
        self.retaken = []
        """The receipts of steps that stop the run, which any further `run` takes again."""
        for index, move, project in self._commands():
            result, self.traces[index] = self.ticks.trace(project, move.words)
            _insist(result.code == move.code, f"undisturbed, {move.words} exits {result.code}: {result.text}")
            self.outcomes[index] = outcome = _observe(project)
            self.retaken += outcome.receipts[-1:] if move.code in (1, 3) else []
        _insist(outcome.verifies, "undisturbed, it does not verify")

    def _commands(self):
        """Makes the user's own moves, in a new repository."""
        shutil.rmtree(self.folder / "play", ignore_errors=True)
        project = Paper(self.folder / "play" / "repo")
        for index, move in enumerate(self.story):
            if isinstance(move, Command):
                yield index, move, project
            else:
                move(project)

    def play(self, kills, dice):
        self.tally.plays += 1
        # A long command gets more of the kills, but not in proportion: the short ones move the user's files.
        weights = [len(trace) ** 0.5 for trace in self.traces.values()]
        shares = Counter(dice.choices(list(self.traces), weights, k=kills))
        for index, move, project in self._commands():
            before = len(self.tally.kills)
            try:
                self._see_through(
                    project, move, self.outcomes[index], _moments(self.traces[index], shares[index], dice)
                )
            except AssertionError as fault:
                moments = [moment for _, moment in self.tally.kills[before:]]
                self.tally.faults.append(f"{self.flow}, `{' '.join(move.words)}`, killed at {moments}: {fault}")
                survivors(0)
                return

    def _see_through(self, project, move, wanted, moments):
        """Kill the command at each moment, and go on as its user would."""
        words, files, entries = move.words, _files(project), _entries(project)
        known, code, tidy = len(entries), None, True
        for moment in moments:
            if (code := self.ticks.kill(project, words, moment)) is not None:
                printed = project.read("../printed")
                break
            self.tally.kills.append((move.name, moment))
            # With no keeper left, it falls to the next writer to end the orphans.
            tidy = tidy and not moment.family
            if tidy:
                _insist(not (left := survivors(PATIENCE_SECONDS)), f"children survive: {left}")
            entries, earlier = _entries(project), entries
            _insist(entries[: len(earlier)] == earlier, "the journal has lost a line")
            self._check_interrupted(project, wanted, files)
            if _OWN_ENTRY.get(move.name) in (entry["kind"] for entry in entries[known:]):
                if move.name in ("submit", "skip"):  # the story's next move is `run`
                    return
                words = ["run"]
        if code is None:
            result = project(*words)
            code, printed = result.code, result.text
        _insist(code == move.code, f"it exits {code}, not {move.code}: {printed}")
        _insist(not (left := survivors(PATIENCE_SECONDS)), f"children survive: {left}")
        got = _observe(project)
        _compare("a receipt differs", self._once(got.receipts), self._once(wanted.receipts))
        _compare("the working tree differs", got.files, wanted.files)
        _compare("the run stands elsewhere", got.status, wanted.status)
        _insist(got.verifies == wanted.verifies, f"verify says {got.verifies}")

    def _check_interrupted(self, project, wanted, files):
        got = _observe(project)
        receipts, all_receipts = self._once(got.receipts), self._once(wanted.receipts)
        _compare("a receipt differs", receipts, all_receipts[: len(receipts)])
        _insist(got.status.get("state") != "running", "the lock has outlived its process")
        if got.verifies or got.status.get("state") == "done":
            finished = self.outcomes[max(self.outcomes)].receipts
            _insist(receipts == self._once(finished), "it passes on partial evidence")
        for name, text in files.items():
            _insist(got.files.get(name) == text or _is_kept(project, name, text), f"the user's {name} is lost")

    def _once(self, receipts):
        return [
            each for receipt, same in groupby(receipts) for each in ([receipt] if receipt in self.retaken else same)
        ]


def _is_kept(project, name, text):
    trees = project.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/passgate/*/*-*").split()
    trees += [entry["source"] for entry in _entries(project) if entry["kind"] == "restart"]
    holders = (tree for tree in trees if project.git("ls-tree", tree, "--", name))
    return any(project.git("show", f"{tree}:{name}") == text for tree in holders)


def _moments(trace, count, dice):
    """Spread over the undisturbed command's ticks, by kind. Each is counted from the one before."""
    kinds = sorted(set(trace))
    places = []
    for kind in dice.choices(kinds, [_RARE.get(kind, 1) for kind in kinds], k=count):
        places.append(dice.choice([place for place, each in enumerate(trace) if each == kind]))
    places.sort()
    return [
        Moment(trace[place], trace[last : place + 1].count(trace[place]), round(dice.random(), 3), dice.random() < 0.4)
        for last, place in zip([0, *places], places, strict=False)
    ]


def _fight(flow, kills, seed, prefect):
    """Play the flow's story until that many kills have landed, or a fault shows."""
    dice = random.Random(f"{seed} {flow}")
    with tempfile.TemporaryDirectory(prefix="passgate-kills-") as folder:
        campaign = Campaign(flow, Path(folder).resolve())
        tally = campaign.tally
        with mock.patch("tests.support.project.execute_directly", execute) if prefect else contextlib.nullcontext():
            while len(tally.kills) < kills and not tally.faults:
                campaign.play(min(_KILLS_A_PLAY, kills - len(tally.kills)), dice)
    return tally


def fight_apart(flow, kills, seed, *, prefect=False):
    """In a fork, which keeps the caller's patches and leaves the caller its own children."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_fight, flow, kills, seed, prefect).result()
