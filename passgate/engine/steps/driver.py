"""Taking a run as far as it can go. The runner calls this, one gate and one step at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from passgate.engine.context import Progress, step_environment
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason
from passgate.engine.steps import forms, inbox, rounds
from passgate.language import sentences, t, translated


@dataclass(frozen=True)
class Performed:
    ok: bool
    summary: str
    report: Path | None
    """A Markdown file to publish as an artifact."""


class _Attentive:
    """A Progress that also does something at each tick, which is when the writer has nothing else to do."""

    def __init__(self, progress: Progress, attend: Callable[[], None]) -> None:
        self._tick, self._attend = progress.tick, attend
        self.began, self.say, self.ended = progress.began, progress.say, progress.ended

    def tick(self, log: Path) -> None:
        self._attend()
        self._tick(log)


class RunDriver:
    """It must hold the run's lock, and be closed before that is given up."""

    def __init__(self, status: RunStatus, progress: Progress, only: str | None = None) -> None:
        self.now = status
        self._run = status.run
        self._progress = progress
        self._only = only
        self._env = step_environment()  # now, before the runner adds settings of its own
        self._taken: set[tuple[str, int]] = set()
        self._halted = False
        self._inbox: ExitStack | None = None
        self._offered: str | None = None
        self.setback: list[Reason] = []
        """Why the step that was taken last does not hold."""
        self.run_id, self.flow_name = self._run.id, self._run.flow.name

    def flow_run_id(self) -> str | None:
        """The Prefect flow run that the journal records, if any."""
        return self._run.history.flow_run_id

    def attach(self, flow_run_id: str) -> None:
        self._run.record("prefect", flow_run=flow_run_id)

    def next_step(self) -> str | None:
        """The step to take now; None when nothing more can be done."""
        step_run = self.now.step_run(self._only) if self._only else self.now.next
        if self._halted or not step_run or step_run.holds or step_run.step.waits:
            return None
        # A step that fails, or goes stale as soon as it is done, waits for the next `run`.
        return None if (step_run.step.id, step_run.round) in self._taken else step_run.step.id

    def gate(self, step: str) -> Sequence[str]:
        """The reasons why the step's gate is shut; empty when it is open."""
        if not self._taken:  # starting the server may have taken a while
            self.now = rounds.settle(self._run, self._progress.say)
        return [str(reason) for reason in self.now.shut(self.now.step_run(step))]

    def perform(self, step: str) -> Performed:
        from passgate.engine.steps.attempt import attempt

        step_run = self.now.step_run(step)
        self._taken.add((step, step_run.round))
        progress = self._attend_to_notes(step_run)
        self._progress.began(step, translated(step_run.step.title))
        if step_run.step.loop:
            rounds.turn(self.now, step_run)
        else:
            for retries_left in range(step_run.step.retries, -1, -1):
                retry = retries_left < step_run.step.retries
                if attempt(self.now, step_run, self._env, progress, retry) != "failed" or not retries_left:
                    break
                self._progress.say(t("It failed; trying again ({} left).", retries_left))
        self.now = rounds.settle(self._run, self._progress.say)

        after = next(each for each in self.now.step_runs if (each.step.id, each.round) == (step, step_run.round))
        assert after.receipt
        self._halted = not after.holds or bool(self._only)
        summary = after.receipt.message if after.holds else "\n".join(reason.message for reason in after.reasons)
        self.setback = [] if after.holds else after.reasons
        state = "refused" if after.inconclusive and not after.holds else after.state
        self._progress.ended(state, summary if after.holds else "")
        report = after.dir / after.receipt.report if after.holds and after.dir and after.receipt.report else None
        return Performed(after.holds, summary, report)

    def _attend_to_notes(self, step_run: StepRun) -> Progress:
        """Take notes during a step that was put off until one could be written, and during no other."""
        if not step_run.step.while_waiting:
            self.close()
            return self._progress
        if not self._inbox:
            self._inbox = ExitStack()
            self._inbox.enter_context(inbox.opened(self._run))
        self._offer(self.now)
        return _Attentive(self._progress, lambda: self._offer(inbox.serve(self._run, self._progress.say)))

    def _offer(self, status: RunStatus | None) -> None:
        run, note = self._run, status and status.open_note
        if note and note.step.id != self._offered:
            self._offered = note.step.id
            self._progress.say(t("You can write the note '{}' now: {}", note.step.id, forms.hand_out(run, note)))
            commands = run.command("next"), run.command_to_submit(note.step)
            elsewhere = t("In another terminal, `{}` shows it and `{}` hands it in.", *commands)
            meanwhile = t("Steps that need no note go on here, so do not change the source yet.")
            self._progress.say(sentences([elsewhere, meanwhile]))

    def close(self) -> None:
        if self._inbox:
            self._inbox.close()
            self._inbox = None

    def status(self) -> tuple[str, str | None, str]:
        """The run's state, the step it is about, and a message."""
        now = self.now
        return now.state, now.next.step.id if now.next else None, "\n".join(map(str, now.reasons))
