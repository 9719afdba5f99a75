"""What has happened in a run: a replay of its journal."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from passgate.engine.definition import Flow
from passgate.engine.store.journal import Entry
from passgate.language import LANGUAGES


@dataclass
class Receipt:
    """The engine's word on one attempt at a step."""

    seq: int
    time: float
    step: str
    round: int
    outcome: Literal["done", "failed", "void", "skipped"]
    message: str = ""
    dir: str | None = None
    source: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    bulk: list[str] = field(default_factory=list)
    """The files and folders among `files` that `gc` may delete."""
    facts: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str | None] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    """The variables that the target names under `needs_env`."""
    needs: dict[str, str] = field(default_factory=dict)
    processes: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    report: str | None = None
    passed_over: dict[str, str] = field(default_factory=dict)
    """On a loop's receipt: the steps of this round that were not taken, and why."""
    closed_with: dict[str, Any] = field(default_factory=dict)
    """On the receipt of a loop that goes round again: every setting, by which this round is judged from then on."""
    warnings: list[str] = field(default_factory=list)
    """On a note or an edit, whose conditions are checked only as it is submitted."""
    rewritten: list[str] = field(default_factory=list)
    """The source files that were written while it ran, and ended with the content that they began with."""
    repeats: dict[str, Any] = field(default_factory=dict)
    """If the step was not taken, since an earlier rejection stands: where that is (`of`), and whether it is `final`."""
    retried_because: str = ""
    """The user's reason for another attempt at a candidate that the step had rejected."""
    language: str = ""
    """On a report's receipt: the setting of that time. A change of it stales nothing else."""

    @property
    def terms(self) -> dict[str, Any]:
        """The settings that its result depends on. Older receipts list the language too."""
        return {key: value for key, value in self.settings.items() if key != "language" or value not in LANGUAGES}

    def holds_bulk(self, name: str) -> bool:
        return any(name == part or name.startswith(f"{part}/") for part in self.bulk)


_RECEIPT_FIELDS = {item.name for item in fields(Receipt)}


class Replay:
    def __init__(self, entries: list[Entry]) -> None:
        self.start = entries[0]
        self.flow = Flow.thaw(self.start["flow"])
        self.overrides: dict[str, Any] = dict(self.start["overrides"])
        self.base: str | None = self.start["source"]
        self.commit: str | None = self.start.get("commit")
        """HEAD as the run began or was last restarted, if that is on record."""
        self.based_at: float = self.start["time"]
        self.ignored: str = self.start.get("ignored", "")
        self.submodules: dict[str, str | None] | None = self.start.get("submodules")
        """As they were at that moment, if that is on record."""
        self.kept_notes: dict[str, tuple[int, bool]] = {}
        """After a rebase, by step: the receipt of its earlier note, and whether that may still hold."""
        self.own_files: list[str] = list(self.start["own_files"])
        self.receipts: list[Receipt] = []
        """Every attempt, rejected ones too."""
        self.latest: dict[tuple[str, int], Receipt] = {}
        """By step and round, since the last restart."""
        self.rounds: dict[str, int] = {step.id: 1 for step in self.flow.steps if step.loop}
        self.checkpoints: list[Entry] = []
        self.collected: set[int] = set()
        """The receipts whose bulk `gc` has deleted."""
        self.opened: Entry | None = None
        """The edit's latest opening, with the settings that it locked."""
        self.begun: Entry | None = None
        self.shelf: list[Entry] = []
        self.finished: Entry | None = None
        self.aborted: Entry | None = None
        self.flow_run_id: str | None = None
        for entry in entries[1:]:
            self.apply(entry)

    def apply(self, entry: Entry) -> None:
        match entry["kind"]:
            case "begin":
                self.begun = entry
            case "checkpoint":
                self.checkpoints.append(entry)
            case "receipt":
                self._receive(Receipt(**{key: value for key, value in entry.items() if key in _RECEIPT_FIELDS}))
            case "set":
                self.overrides |= entry["overrides"]
            case "own":
                self.own_files.append(entry["path"])
            case "open":
                self.opened = entry
            case "shelve":
                self.shelf.append(entry)
            case "unshelve":
                self.shelf = [parked for parked in self.shelf if parked["ref"] != entry["ref"]]
            case "restart":
                self.base, self.latest, self.opened, self.finished = entry["source"], {}, None, None
                self.commit, self.rounds = entry.get("commit"), dict.fromkeys(self.rounds, 1)
                self.overrides |= entry.get("overrides", {})
                self.based_at, self.ignored = entry["time"], entry.get("ignored", "")
                self.submodules, self.kept_notes = entry.get("submodules"), entry.get("notes", {})
            case "finish":
                self.finished = entry
            case "abort":
                self.aborted = entry
            case "gc":
                self.collected.update(entry["receipts"])
            case "prefect":
                self.flow_run_id = entry["flow_run"]

    @property
    def ended(self) -> bool:
        return bool(self.finished or self.aborted)

    def receipt(self, seq: int) -> Receipt:
        return next(each for each in self.receipts if each.seq == seq)

    def last_done(self, step: str, number: int) -> Receipt | None:
        """The latest attempt at a step in that round which ran to its end."""
        wanted = (step, number, "done")
        return next((each for each in reversed(self.receipts) if (each.step, each.round, each.outcome) == wanted), None)

    def _receive(self, receipt: Receipt) -> None:
        self.receipts.append(receipt)
        self.latest[receipt.step, receipt.round] = receipt
        steps = self.flow.by_id
        if not (self.begun and steps[self.begun["step"]].while_waiting and steps[receipt.step].kind == "note"):
            self.begun = None
        for step, why in receipt.passed_over.items():
            self.latest[step, receipt.round] = Receipt(
                receipt.seq, receipt.time, step, receipt.round, "skipped", why, source=receipt.source
            )
        if receipt.step in self.rounds and receipt.facts.get("again"):
            self.rounds[receipt.step] = receipt.round + 1
