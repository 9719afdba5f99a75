"""The times that runs have on record, read from their journals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from passgate.analysis.history.model import Conditions, Measurement, Role
from passgate.engine.gates import rules
from passgate.engine.source.digests import of_value
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.errors import Inconclusive, InputError, PassgateError
from passgate.history.commits import Commits, content_id, worktrees
from passgate.language import some, t

_OF_THE_WORKLOAD = ("workload.command", "workload.args", "workload.env", "timings.reader", "timings.pattern")


@dataclass
class Records:
    by_pass: dict[str, list[Measurement]] = field(default_factory=lambda: defaultdict(list))
    subjects: list[tuple[float, str]] = field(default_factory=list)
    """When a run timed the Pass that it is about, and that Pass."""
    left_out: list[dict[str, str]] = field(default_factory=list)

    def omissions(self) -> list[str]:
        return [t("Left out: {}: {}", each["dir"], each["why"]) for each in self.left_out]


def read_runs(workspace: Workspace, further: Sequence[Path]) -> Records:
    records, commits, seen = Records(), Commits(), set()
    for home, folder in _folders(workspace, further).values():
        try:
            run = Run(home, folder)
            if run.history.start["hash"] in seen:  # a copy
                continue
            reader = _Reader(run, commits)
            found = list(reader.measurements())
        except (PassgateError, OSError, LookupError, TypeError, ValueError) as error:  # anybody can seal a journal
            why = str(error) if isinstance(error, PassgateError | OSError) else t("Its journal is not understood.")
            records.left_out.append({"run": folder.name, "dir": str(folder), "why": why.strip()})
        else:
            seen.add(run.history.start["hash"])
            records.subjects += reader.subjects
            for name, measurement in found:
                records.by_pass[name].append(measurement)
    return records


def _folders(workspace: Workspace, further: Sequence[Path]) -> dict[Path, tuple[Workspace, Path]]:
    linked = [Workspace(root) for root in worktrees(workspace.root)] if workspace.source else []
    found = [(home, folder) for home in (workspace, *linked) for folder in home.run_folders()]
    for given in further:
        patterns = ("journal.jsonl", "[!.]*/journal.jsonl", ".passgate/runs/[!.]*/journal.jsonl")
        folders = sorted(path.parent.resolve() for pattern in patterns for path in given.glob(pattern))
        if not folders:
            raise InputError(t("--runs {}: there is no run in it. Name a run's folder, or one that holds runs.", given))
        found += [(Workspace.of_runs(folder.parent) or workspace, folder) for folder in folders]
    return {folder.resolve(): (home, folder) for home, folder in found}


class _Reader:
    def __init__(self, run: Run, commits: Commits) -> None:
        self.run, self._commits = run, commits
        self.subjects: list[tuple[float, str]] = []
        self._done = [receipt for receipt in run.history.receipts if receipt.outcome == "done"]
        self._matched: dict[str, tuple[str, str] | None] = {}

    def measurements(self) -> Iterator[tuple[str, Measurement]]:
        if line := self.run.journal.damaged_line:
            raise Inconclusive(t("Line {} of its journal is not as it was written.", line))
        for receipt in self._done:
            step = self.run.flow.by_id[receipt.step]
            if step.task == "time_passes" and "samples" in receipt.facts and not step.with_probe:
                yield from self._timed(receipt) if self._is_intact(receipt) else ()
            elif step.task == "measure" and "times_us" in receipt.facts and not receipt.facts["repeats"]:
                yield from self._paired(receipt) if self._is_intact(receipt) else ()

    def _is_intact(self, receipt: Receipt) -> bool:
        """Damage that the run has fixed since costs only the attempt that it was in."""
        damaged = rules.damage(self.run, receipt)
        if damaged and self.run.history.latest.get((receipt.step, receipt.round)) is receipt:
            raise Inconclusive(t("The evidence of '{}' is not as it was recorded: {}.", receipt.step, some(damaged)))
        return not damaged

    def _argument(self, receipt: Receipt, name: str) -> Receipt | None:
        """The attempt that it was built on, at the step that this argument names."""
        step = self.run.flow.by_id[receipt.step].args.get(name)
        attempts = [each for each in self._done if each.step == step and each.seq < receipt.seq]
        return max(attempts, key=lambda each: (each.round == receipt.round, each.seq), default=None)

    def _timed(self, receipt: Receipt) -> Iterator[tuple[str, Measurement]]:
        facts, build = receipt.facts, self._argument(receipt, "build")
        times = [sample["pass_us"] for sample in facts["samples"]]
        role: Role = "baseline" if build else "survey"
        own = self._measurement(receipt, receipt, build, role, times, facts["average"]["count"])
        self.subjects.append((receipt.time, facts["pass"]))
        yield facts["pass"], own
        for row in facts["passes"]:  # of the other Passes, only the middle run is on record
            if row["name"] != facts["pass"] and row["total_us"]:
                yield row["name"], replace(own, times_us=[row["total_us"]], executions=row["count"])

    def _paired(self, receipt: Receipt) -> Iterator[tuple[str, Measurement]]:
        facts, timings = receipt.facts, self._argument(receipt, "timings")
        if not timings:
            return
        sides: list[tuple[Role, str]] = [("baseline", "before"), ("candidate", "after")]
        for index, (role, average) in enumerate(sides[: 1 + self._was_accepted(receipt)]):
            build, times = self._argument(receipt, role), [pair[index] for pair in facts["times_us"]]
            count = facts[average]["count"]
            yield timings.facts["pass"], self._measurement(receipt, timings, build, role, times, count)

    def _was_accepted(self, receipt: Receipt) -> bool:
        """In a loop, a later step may still reject it, until the round has ended."""
        flow = self.run.flow
        loops = [step.id for step in flow.steps if step.loop and flow.by_id[receipt.step] in flow.body(step)]
        ended = any(each.step in loops and each.source == receipt.source for each in self._done)
        return receipt.facts["verdict"] == "faster" and not receipt.facts["hollow"] and (ended or not loops)

    def _measurement(
        self, receipt: Receipt, timings: Receipt, build: Receipt | None, role: Role, times: list[float], count: int
    ) -> Measurement:
        earlier = (each for each in reversed(self._done) if each.seq < receipt.seq)
        environment = next((each for each in earlier if self.run.flow.by_id[each.step].task == "environment"), None)
        began_on, source = environment.facts["commit"] if environment else None, (build or receipt).source
        found = self._commit(source, began_on, receipt.time) if source and began_on else None
        # An installed compiler is known by the libraries that the workload loaded, wherever they lie.
        loaded = [] if build else sorted(filter(None, receipt.inputs.values()))
        return Measurement(
            self._conditions(timings, build, environment),
            run=self.run.id,
            step=receipt.step,
            role=role,
            time=receipt.time,
            times_us=[max(1, us) for us in times],
            executions=count,
            code=of_value([source, loaded]),
            source=source,
            commit=found[0] if found else None,
            subject=found[1] if found else "",
            based_on=None if found else began_on,
        )

    def _commit(self, tree: str, began_on: str, time: float) -> tuple[str, str] | None:
        if tree not in self._matched and (source := self.run.workspace.source):
            with suppress(InputError):  # an unfinished run's scope is in today's settings, which may be broken
                self._matched[tree] = self._commits.holding(source, self.run.scope, tree, began_on, time)
        return self._matched.setdefault(tree, None)

    def _conditions(self, timings: Receipt, build: Receipt | None, environment: Receipt | None) -> Conditions:
        settings = timings.settings
        script, command = settings.get("workload.script"), settings.get("workload.command") or "workload"
        paths = filter(None, [script, *settings.get("workload.inputs", [])])
        contents = [self._content(timings, path, environment) for path in paths]
        words = command.split() if isinstance(command, str) else command
        host = environment.facts if environment else {}
        kind = t("{} cores of {}, {:.0f} GB", host["cores"], host["cpu"], host["memory_bytes"] / 1e9) if host else ""
        contents += filter(None, [settings.get("timings.function")])
        return Conditions(
            workload=Path(script or words[0]).name,
            workload_digest=of_value([[settings.get(key) for key in _OF_THE_WORKLOAD], contents]),
            size=settings.get("workload.size") or max(settings.get("scale.sizes") or [], default=None),
            build=build.facts["type"] if build else "installed",
            machine=kind or None,
        )

    def _content(self, timings: Receipt, path: str, environment: Receipt | None) -> list[str | None]:
        """A file's digest is on the receipt, unless the snapshot covers it. A folder may have a part in each."""
        if digest := timings.inputs.get(path):
            return [digest]
        root, tree = self.run.workspace.root, timings.source
        found = content_id(root, tree, path)
        if not found and tree and environment and (began_on := environment.facts["commit"]):
            commit = self._commit(tree, began_on, timings.time)  # a run that was copied here came without its snapshots
            found = commit and content_id(root, commit[0], path)
        beside = timings.inputs.get(f"{path}/")
        return [found or (None if beside else tree), beside]
