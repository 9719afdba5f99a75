"""The story of a triage run: each stage's attempts, and what changed between them."""

from __future__ import annotations

from dataclasses import dataclass, field

from passgate.task import Context, Receipt, show


@dataclass(frozen=True)
class Changes:
    files: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    environment: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """A source file and its header are one thing."""
        stems = {name.rpartition("/")[2].partition(".")[0] or name for name in self.files}
        return len(stems) + len(self.settings) + len(self.environment) + len(self.inputs)


@dataclass(frozen=True)
class Attempt:
    number: int
    receipt: Receipt
    verdict: str
    after: Attempt | None
    """The same stage's attempt before this one."""
    changes: Changes

    @property
    def is_muddled(self) -> bool:
        """It followed a finding, and more than one change."""
        return bool(self.after and self.after.verdict == "fail" and self.changes.count > 1)

    @property
    def is_unexplained(self) -> bool:
        """The finding went away, and nothing was seen to change."""
        fixed = bool(self.after and self.after.verdict == "fail" and self.verdict in ("pass", "warning"))
        return fixed and not self.changes.count and not self.receipt.facts["imported"]


def _differing(old: dict[str, object], new: dict[str, object]) -> list[str]:
    keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [f"{key}: {show(old.get(key))} → {show(new.get(key))}" for key in keys]


def _changes(context: Context, old: Receipt, new: Receipt) -> Changes:
    # An attempt that ended early read fewer settings, which is no change.
    read_by_both = old.settings.keys() & new.settings.keys()
    then, now = old.facts.get("environment"), new.facts.get("environment")
    return Changes(
        files=context.repository.changed(old.source, new.source),
        settings=_differing(*({key: receipt.settings[key] for key in read_by_both} for receipt in (old, new))),
        environment=_differing(then, now) if then and now else [],
        inputs=sorted(name for name in old.inputs.keys() & new.inputs.keys() if old.inputs[name] != new.inputs[name]),
    )


def attempts(context: Context, stages: list[str]) -> list[Attempt]:
    found: list[Attempt] = []
    latest: dict[str, Attempt] = {}
    for receipt in context.history.receipts:
        if receipt.step in stages and receipt.outcome != "skipped":
            before = latest.get(receipt.step)
            changes = _changes(context, before.receipt, receipt) if before else Changes()
            verdict = receipt.facts["verdict"] if receipt.outcome == "done" else "error"
            latest[receipt.step] = Attempt(len(found) + 1, receipt, verdict, before, changes)
            found.append(latest[receipt.step])
    return found
