"""The MCP server's tools, each of which calls an operation. A call runs in a process of its own: see `mcp_jobs`."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

from passgate.agents import mcp_evidence as evidence
from passgate.engine.context import Progress
from passgate.engine.gates import guard
from passgate.engine.notes import MAX_BYTES
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError
from passgate.language import t
from passgate.operations import changes, records, report, running, starting, status
from passgate.operations.failures import failure
from passgate.operations.next_action import next_action
from passgate.operations.results import Answer, Json, Result, Say

_ALWAYS = ("run", "state", "next", "reasons")


def _find(run: str | None) -> Run:
    return Run.find(Workspace.around(), run)


@dataclass
class Tools:
    """A method's docstring is what the agent reads about the tool."""

    _say: Say
    _progress: Progress

    def flows(self, flow: str | None = None) -> Result:
        """List the built-in flows, or show one flow's steps and settings."""
        return starting.flows(flow)

    def doctor(self, flow: str, settings: Sequence[str] = ()) -> Result:
        """Check a flow's tools and settings, without building anything."""
        return starting.doctor(Workspace.around(), flow, settings)

    def start(self, flow: str, settings: Sequence[str] = ()) -> Result:
        """Make a new run of a built-in flow or a YAML file, and go as far as it can. To resume one, call `run`."""
        return starting.start(Workspace.around(), flow, self._say, self._progress, settings=settings)

    def run(
        self, run: str | None = None, step: str | None = None, restart: bool = False, settings: Sequence[str] = ()
    ) -> Result:
        """Resume a run. `step` takes that step alone; `restart` takes today's source as a new base and redoes all."""
        return running.resume(_find(run), self._say, self._progress, step=step, settings=settings, restart=restart)

    def status(self, run: str | None = None) -> Result:
        """Show all of a run's steps, each with its state and evidence folder. No other tool lists them."""
        return Answer(status.status(_find(run)).json())

    def next(self, run: str | None = None) -> Result:
        """Say what to do now, with the form to fill in (`form_text`) and the evidence to read."""
        return next_action(_find(run))

    def submit(
        self, step: str, note: str | None = None, files: Sequence[str] = (), reason: str = "", run: str | None = None
    ) -> Result:
        """Hand in a `note` (Markdown text with the form's headings), or end an edit or a probe. Then call `run`.

        `files` is for a step that waits for files. `reason` says why the same files hold for this source too.
        """
        if note is not None:  # as a file is read
            if len(data := note.encode(errors="replace")) > MAX_BYTES:
                raise InputError(t("a note has at most {} KiB. Quote logs in part only.", MAX_BYTES >> 10))
            note = data.decode("utf-8-sig")
        return changes.submit(_find(run), self._say, step=step, files=list(map(Path, files)), note=note, reason=reason)

    def try_(self, run: str | None = None) -> Result:
        """While the edit is open, build, test and time the working tree once. It is never evidence."""
        return running.try_(_find(run), self._say, self._progress)

    def shelve(self, run: str | None = None) -> Result:
        """Set aside a change that came too early. It comes back when the edit opens."""
        return changes.shelve(_find(run), self._say)

    def revert(self, run: str | None = None) -> Result:
        """Save the working tree's change under a git ref, and return to the round's base."""
        return changes.revert(_find(run), self._say)

    def skip(self, step: str, reason: str, run: str | None = None) -> Result:
        """Skip an optional step or stop a loop, with a reason that the report shows."""
        return changes.skip(_find(run), self._say, step=step, reason=reason)

    def abort(self, reason: str, run: str | None = None) -> Result:
        """End a run that cannot be finished. The working tree is left alone."""
        return changes.abort(_find(run), reason)

    def guard(self, paths: Sequence[str]) -> Result:
        """Say whether these files may be edited now."""
        reasons = list(map(asdict, guard.objections(list(map(Path, paths)), Path.cwd())))
        return Answer({"allowed": not reasons, "reasons": reasons}, exit_code=Exit.REFUSED if reasons else Exit.OK)

    def runs(self) -> Result:
        """List the runs of this repository."""
        return records.runs(Workspace.around())

    def report(self, run: str | None = None) -> Result:
        """Get a finished run's report. If `next_offset` is set, `read_evidence` gives the rest."""
        result = report.report(_find(run))
        if isinstance(result, Answer) and result.data["report"]:
            result.data |= evidence.page(run, result.data["report"])
        return result

    def verify(self, run: str | None = None, commit: str | None = None) -> Result:
        """Check that a run is finished, intact, and of the working tree or of that commit."""
        return records.verify(_find(run), commit)

    def list_evidence(self, folder: str = "steps", run: str | None = None, offset: int = 0) -> Result:
        """List a folder of the run: a step's `dir`, or a path from the run's folder. `steps` holds every attempt."""
        return Answer(evidence.listing(run, folder, max(0, offset)))

    def read_evidence(
        self, path: str, run: str | None = None, offset: int = 0, limit: int = evidence.PAGE_BYTES
    ) -> Result:
        """Read `limit` bytes of a run's text file. Go on from `next_offset`; a negative offset counts from the end."""
        return Answer(evidence.page(run, path, offset, min(max(4, limit), evidence.MOST_BYTES)))


def reply(result: Result) -> Json:
    """Of a run's status, only the state, the reasons, the next command and what is not empty."""
    data = result.json()
    if isinstance(result, status.Status):
        verb = {"ready": "run", "done": "verify"}.get(result.state, "next")
        command = next((each["command"] for each in data["reasons"]), f"passgate {verb} {result.run}")
        data = {key: value for key, value in data.items() if key in _ALWAYS or (value and key not in ("steps", "flow"))}
        data.setdefault("command", command)
    return data | {"exit_code": int(result.exit_code)}


def answer(file: BinaryIO, tools: Tools) -> None:
    """Make the call that the file holds, and add the reply to it."""
    name, arguments = pickle.load(file)
    try:
        if any("\\x00" in repr(value) for key, value in arguments.items() if key != "note"):
            raise InputError(t("an argument holds a NUL character. Remove it."))
        result = getattr(tools, name)(**arguments)
    except (Exception, KeyboardInterrupt) as error:
        result = failure(error, [name, *arguments.get("settings", ())])
    pickle.dump(reply(result), file)
