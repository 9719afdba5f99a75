"""Where a run stands: every step run judged against today's source and settings, and what must happen next."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal

from passgate.engine.flow.params import as_variable, paths_of
from passgate.engine.gates import environment, probes, rejections, rules
from passgate.engine.gates.step_runs import StepRun, unroll
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source import inputs
from passgate.engine.source.scope import MARKDOWN
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError
from passgate.language import clauses, phrase, sentences, t, translated

RunState = Literal["ready", "running", "waiting", "refused", "failed", "done"]

WHY_LOCKED = phrase("Baseline and candidate must be judged on the same terms.")
WHY_FROZEN = phrase("A run keeps the flow that it began with.")

_WAITING_FOR = {
    "note": phrase("Waiting for a note."),
    "files": phrase("Waiting for files that were made elsewhere."),
    "edit": phrase("Waiting for your change to the source."),
    "probe": phrase("Waiting for a probe: a temporary change, which is set aside before the edit."),
}


class RunStatus:
    """Looking changes nothing in the run."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.source = run.snapshot()
        """The working tree, now."""
        self.step_runs = unroll(run)
        self.current = {step_run.step.id: step_run for step_run in self.step_runs}
        """Each step's step run in its latest round."""
        self.edit = self.current[run.flow.edit.id] if run.flow.edit else None
        self.last_source = self._judge_steps()
        """The source that the run has got to: the candidate if there is one, else the base."""
        self._reopen_edit()
        self._reopen_probe()
        self._recall_collected()
        self.probing = probes.probing(run.flow, self.step_runs, self.source)
        self.blockers = [*self._damage(), *self._changes()]
        """What stops every step."""
        self.next = self._next()
        self.state, self.reasons = self._decide()
        run.workspace.digests.save()

    def _next(self) -> StepRun | None:
        """The first step that does not hold. One that is put off lets those pass that need neither it nor a person."""
        unmet = [step_run for step_run in self.step_runs if not step_run.holds]
        put_off = list(takewhile(lambda step_run: step_run.step.while_waiting and not step_run.receipt, unmet))
        after = unmet[len(put_off)] if len(unmet) > len(put_off) else None
        if not after or after.step.waits:
            return next(iter(unmet), None)
        return next((step_run for step_run in put_off if step_run in after.upstream.values()), after)

    @property
    def open_note(self) -> StepRun | None:
        """The note that can be written already, while the run takes the steps that were put off until then."""
        if self.state not in ("ready", "running") or not self.next or not self.next.step.while_waiting:
            return None
        step_run = next((each for each in self.step_runs if not each.holds and not each.step.while_waiting), None)
        return step_run if step_run and step_run.step.kind == "note" and not self.shut(step_run) else None

    def _judge_steps(self) -> str | None:
        finished = self.run.history.finished
        source = self.run.history.base if self.edit else finished["source"] if finished else self.source
        for step_run in self.step_runs:
            # A closed step is a record of its own source, whatever the steps round it have moved on to.
            recorded = step_run.receipt if step_run.closed and not step_run.step.changes_source else None
            step_run.source = (recorded and recorded.source) or self._overlay(step_run) or source
            rules.judge(self.run, step_run)
            if step_run.step.require and step_run.state != "skipped":
                self._check_requirements(step_run)
            rejections.hold(self.run, step_run)
            if step_run.step.kind == "edit" and step_run.receipt and step_run.state != "skipped":
                source = step_run.receipt.source
                if not step_run.closed and source != self.source and not self.stopped:
                    self._edit_changed(step_run, source)
        return source

    def _edit_changed(self, edit: StepRun, submitted: str | None) -> None:
        if self.source == edit.source:
            self._submit_again(edit, t("The source is back at the round's base, so the edit is open again."), [])
        else:
            message = t("The source has changed since the edit was submitted, so the edit is open again:")
            self._submit_again(edit, message, self.run.changed(submitted, self.source))

    def _submit_again(self, step_run: StepRun, message: str, changed: list[str]) -> None:
        step = step_run.step
        step_run.mark("stale", Reason("source", message, step.id, "", self.run.command_to_submit(step), changed))

    def _overlay(self, step_run: StepRun) -> str | None:
        probe = self.run.flow.probe
        receipt = step_run.upstream[probe.id].receipt if probe and step_run.step.with_probe else None
        return receipt.source if receipt else None

    def _reopen_probe(self) -> None:
        """A probe that is changed before its steps are done has to be submitted again."""
        probe = self.current[self.run.flow.probe.id] if self.run.flow.probe else None
        if not probe or probe.state != "done" or probe.closed or not probe.receipt or self.edit_is_open:
            return
        users = [step_run for step_run in self.current.values() if step_run.step.with_probe]
        if probe.receipt.source != self.source and not all(step_run.holds for step_run in users):
            changed = self.run.changed(probe.receipt.source, self.source)
            self._submit_again(probe, t("The source has changed since the probe was submitted:"), changed)

    def _check_requirements(self, step_run: StepRun) -> None:
        """A step that is done stays done only while its own gate would still open."""
        if not step_run.unmet_needs and (shut := rules.gate(self.run, step_run)):
            step_run.mark("stale" if step_run.state == "done" else step_run.state, *shut)

    @property
    def stopped(self) -> bool:
        return bool(self.edit and self.edit.state == "skipped")

    def _reopen_edit(self) -> None:
        if self.stopped:  # there is no edit to go back to, so such a step has simply failed
            for step_run in self.step_runs:
                step_run.reopens = False
        against = [reason for step_run in self.step_runs if step_run.reopens for reason in step_run.reasons]
        if self.edit and self.edit.state == "done" and against:
            submit, revert = self.run.command_to_submit(self.edit.step), self.run.command("revert")
            way_on = t("change the source, then `{}`; or `{}` to go back to the base", submit, revert)
            self.edit.mark("stale", *(replace(reason, command=way_on) for reason in against))

    def _recall_collected(self) -> None:
        """A step that could not be made again may have missed what `gc` deleted, so that is made again first."""
        for step_run in self.step_runs if self.run.history.collected else ():
            for need in step_run.upstream.values() if step_run.state == "failed" else ():
                if need.state == "done" and need.receipt and need.receipt.seq in self.run.history.collected:
                    message = t("`gc` deleted some of its files, which '{}' may need.", step_run.step.id)
                    need.mark("stale", Reason("intact", message, need.step.id, command=self.run.command("run")))

    @property
    def edit_is_open(self) -> bool:
        """Whether this round has reached its edit. From then on, the source may change."""
        edit, opened = self.edit, self.run.history.opened
        if not edit or edit.closed or self.stopped:
            return False
        if edit.receipt or (opened and opened["round"] == edit.round):
            return True
        return not rules.gate(self.run, edit) and not self._put_off_before(edit)

    def _put_off_before(self, edit: StepRun) -> list[StepRun]:
        """These may be running as the last note is accepted, and a change to the source would void them."""
        earlier = self.step_runs[: self.step_runs.index(edit)]
        return [each for each in earlier if each.step.while_waiting and not each.holds]

    def _damage(self) -> Iterator[Reason]:
        run = self.run
        if line := run.journal.damaged_line:
            message = t("Line {} of {} is not as it was written.", line, run.journal.path)
            why = t("Nothing from that line on can be trusted. A restart keeps a copy, and makes the evidence again.")
            yield Reason("intact", message, why=why, command=run.command("run", "--restart"))
        if run.frozen_flow_changed():
            message = t("The frozen flow, {}, has been changed.", run.folder / "flow.json")
            way_on = t("delete it; `{}` writes it again from the journal", run.command("run"))
            yield Reason("intact", message, why=t(WHY_FROZEN), command=way_on)

    def _changes(self) -> Iterator[Reason]:
        run = self.run
        if run.history.ended:
            return
        if run.history.base and not run.workspace.source:
            message = t("The run began in a git repository, and {} is none.", run.workspace.root)
            yield Reason("source", message, command=t("copy the run's folder into .passgate/runs/ of its repository"))
            return
        if changed_flow := self._changed_flow():
            yield changed_flow
        for key in run.settings.missing():
            command = run.command("run", "--set", f"{key}=VALUE")
            yield Reason("settings", t("'{}' is no longer set.", key), command=command)
        yield from self._broken_locks()
        may_change = self.edit_is_open or self.probing.open or self.probing.left_over
        if self.edit and not may_change and self.source != self.edit.source:
            yield self._untimely_change(run.changed(self.edit.source, self.source))

    def why_edit_is_shut(self) -> str:
        if self.stopped:
            return t("The loop was stopped, so no step would check this change.")
        why, edit = t("The earlier steps must speak for the code as it was before your change."), self.edit
        if not edit or not edit.needs:
            return why
        last = edit.needs[0] if not edit.needs[0].holds else [edit.needs[0], *self._put_off_before(edit)][-1]
        return sentences([why, t("The edit opens after '{}'.", last.step.id)])

    def _untimely_change(self, changed: list[str]) -> Reason:
        run, why = self.run, self.why_edit_is_shut()
        ways = [t("`{}` parks the change until the edit opens", run.command("shelve"))]
        if self.stopped:
            ways = [t("`{}` keeps the change under a git ref", run.command("revert"))]
        ways.append(t("`{}` takes it as a new base", run.command("run", "--restart")))
        if any(name.lower().endswith(MARKDOWN) for name in changed):
            ways.append(t("a note is no change if you write it in the form that `{}` names", run.command("next")))
        message = t("The source has changed, but the edit is not open:")
        return Reason("source", message, None, why, clauses(ways), changed)

    def _changed_flow(self) -> Reason | None:
        origin = self.run.history.start["origin"]
        path = origin and self.run.workspace.root / origin["path"]
        if not path or self.run.workspace.digests.file(path) in (None, origin["digest"]):
            return None
        from passgate.engine.flow.loader import load_flow

        with suppress(InputError):
            if load_flow(path) == self.run.flow:
                return None
        why = t(WHY_FROZEN)
        way_on = t("undo that change, or begin again with `{}`", self.run.command_to_start())
        return Reason("settings", t("The flow {} has changed since this run began.", origin["path"]), None, why, way_on)

    def locks(self) -> dict[str, Any]:
        """The settings, and the files that they name, which must stay as they are once the edit has opened."""
        workspace, params, values = self.run.workspace, self.run.flow.params, self.run.settings.values
        settings = {key: values[key] for key, param in params.items() if param.locked}
        paths = (path for key, value in settings.items() for path in paths_of(params[key], value))
        return {"settings": settings, "files": {path: workspace.digests.path(workspace.root / path) for path in paths}}

    def _broken_locks(self) -> Iterator[Reason]:
        run, opened = self.run, self.run.history.opened
        if not opened:
            return
        why, back = t(WHY_LOCKED), t("put it back")
        restart = t("or `{}` measures a new baseline on today's source", run.command("run", "--restart"))
        for key, then in opened["settings"].items():
            if (now := run.settings.values[key]) != then:
                shown = rules.show(then), rules.show(now)
                message = t("The setting {} was {} when the edit opened, and is now {}.", key, *shown)
                has_no_file = key in run.history.overrides and not isinstance(then, list | dict)
                command = run.command("run", "--set", shlex.quote(f"{key}={as_variable(then)}"))
                way_on = t("put it back with `{}`", command) if has_no_file else back
                yield Reason("settings", message, None, why, clauses([way_on, restart]))
        if changed := inputs.changed(run.workspace, opened["files"]):
            message = t("Files that the settings name have changed since the edit opened:")
            yield Reason("settings", message, None, why, clauses([back, restart]), changed)

    def _decide(self) -> tuple[RunState, list[Reason]]:
        run, step_run = self.run, self.next
        if aborted := run.history.aborted:
            why = aborted["reason"]
            message = t("The run was aborted: {}", why) if why else t("The run was aborted.")
            self.blockers, self.next = [Reason("failed", message, command=run.command_to_start())], None
            return "failed", self.blockers
        if run.is_busy():
            if begun := run.history.begun:
                self.next = self.current[begun["step"]]
                self.next.state, self.next.dir = "running", run.folder / begun["dir"]
            return "running", []
        if self.blockers:
            return "refused", self.blockers
        if step_run is None:
            return "done", []
        if shut := rules.unrepeatable(run, step_run):
            return "refused", shut
        if shut := rules.gate(run, step_run):
            return "refused" if step_run.inconclusive else "failed", shut
        if step_run.step.waits:
            step, step_run.state = step_run.step, "waiting"
            if step_run.receipt is None:
                message = t(_WAITING_FOR[step.kind])
                step_run.reasons = [Reason("waiting", message, step.id, translated(step.why), run.command("next"))]
            return "waiting", step_run.reasons
        if shut := environment.changes(run):
            return "refused", shut
        if step_run.state == "failed":
            return "refused" if step_run.inconclusive else "failed", step_run.reasons
        return "ready", step_run.reasons if step_run.receipt else []

    @property
    def warnings(self) -> list[Reason]:
        own = [warning for step_run in self.current.values() if step_run.holds for warning in step_run.warnings]
        return [*own, *rejections.second_tries(self.run, self.step_runs)]

    @property
    def exit_code(self) -> Exit:
        return {"waiting": Exit.WAITING, "refused": Exit.REFUSED, "failed": Exit.FAILED}.get(self.state, Exit.OK)

    def step_run(self, step_id: str) -> StepRun:
        """The step's earliest step run that does not hold, else its latest."""
        step = self.run.flow.step(step_id)
        unmet = (step_run for step_run in self.step_runs if step_run.step is step and not step_run.holds)
        return next(unmet, self.current[step_id])

    def shut(self, step_run: StepRun) -> list[Reason]:
        """Why this step may not be taken now."""
        # Later rounds and the report build on closed rounds, which no `needs` can name.
        closed = (each for each in self.step_runs[: self.step_runs.index(step_run)] if each.closed and not each.holds)
        damaged = next((each.reasons for each in closed), [])
        shut = self.blockers or rules.gate(self.run, step_run) or damaged or rules.unrepeatable(self.run, step_run)
        return shut if shut or step_run.step.waits else environment.changes(self.run)

    def can_take(self, step_run: StepRun) -> bool:
        """Whether `run` has work to do at this step."""
        return not (step_run.holds or step_run.step.waits or step_run.reopens or self.shut(step_run))

    def insist(self, step_run: StepRun) -> None:
        if reasons := self.shut(step_run):
            raise Refusal(reasons)
