"""The MCP server's tools. Each that looks at or changes a run is the command line itself, in a process of its own."""

from __future__ import annotations

import functools
import json
import signal
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from passgate import __version__
from passgate._util.templating import writable
from passgate.agents import mcp_evidence as evidence
from passgate.agents.mcp_jobs import NOTE, Jobs
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError, PassgateError

WAIT_SECONDS = 30
"""Under the minute after which some clients give a call up."""

_INSTRUCTIONS = """\
passgate runs a flow whose steps are gated by evidence. Call `start`, then `next`, do what it says, `submit`, `run`,
and repeat until the state is "done". Change the source only while the run waits for an edit or a probe. A refusal gives
reasons, each with a way on: where that says `passgate X`, call the tool X. An answer with a `job` is still running:
call `wait`. Meanwhile `next` may give a form, which you can `submit` at once.
Claim a result only when `verify` passes."""

Answer = dict[str, Any]
RunName = Annotated[str | None, Field(description="a run's id or number; the latest by default")]
Settings = Annotated[Sequence[str], Field(description="settings to override, each as KEY=VALUE")]
Wait = Annotated[float, Field(ge=0, le=600, description="seconds to wait before answering 'running'")]


def _plain(*words: str | None) -> list[str]:
    """Positional arguments, none of which may pass for an option."""
    if option := next((word for word in words if word and word.startswith("-")), None):
        raise InputError(f"'{option}' begins with a dash, as no name does. Write a file as ./{option}")
    return [word for word in words if word is not None]


def _options(settings: Sequence[str] = (), **values: str | None) -> list[str]:
    given = [*(("set", setting) for setting in settings), *values.items()]
    return [f"--{name}={value}" for name, value in given if value is not None]


class Tools:
    """A method's docstring is what the agent reads about the tool."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    async def _call(self, verb: str, *words: str, wait: float = WAIT_SECONDS, note: str = "") -> Answer:
        return await self._jobs.wait(self._jobs.start(verb, words, note), wait)

    async def flows(self, flow: str | None = None) -> Answer:
        """List the built-in flows, or show one flow's steps and settings."""
        return await self._call("flows", *_plain(flow))

    async def doctor(self, flow: str, settings: Settings = ()) -> Answer:
        """Check a flow's tools and settings, without building anything."""
        return await self._call("doctor", *_plain(flow), *_options(settings))

    async def start(self, flow: str, settings: Settings = (), wait_seconds: Wait = WAIT_SECONDS) -> Answer:
        """Make a new run of a built-in flow or a YAML file, and go as far as it can. To resume one, call `run`."""
        return await self._call("start", *_plain(flow), *_options(settings), wait=wait_seconds)

    async def run(
        self,
        run: RunName = None,
        step: str | None = None,
        restart: bool = False,
        settings: Settings = (),
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Answer:
        """Resume a run. `step` takes that step alone; `restart` takes today's source as a new base and redoes all."""
        words = [*_plain(run), *_options(settings, step=step), *["--restart"] * restart]
        return await self._call("run", *words, wait=wait_seconds)

    async def wait(self, job: int | None = None, wait_seconds: Wait = WAIT_SECONDS) -> Answer:
        """Wait for a call that answered 'running', and get its result."""
        return await self._jobs.wait(self._jobs.find(job), wait_seconds)

    async def interrupt(self, job: int | None = None) -> Answer:
        """Stop a call that answered 'running', as Ctrl-C does. Finished steps are kept."""
        number = self._jobs.find(job)
        self._jobs.interrupt(number)
        return await self._jobs.wait(number, WAIT_SECONDS)

    async def status(self, run: RunName = None) -> Answer:
        """Show where a run stands, step by step, with each step's evidence folder."""
        return await self._call("status", *_plain(run))

    async def next(self, run: RunName = None) -> Answer:
        """Say what to do now, with the form to fill in (`form_text`) and the evidence to read."""
        return await self._call("next", *_plain(run))

    async def submit(
        self,
        step: str,
        note: Annotated[str | None, Field(description="the note's Markdown text, with the form's headings")] = None,
        files: Annotated[Sequence[str], Field(description="for a step that waits for files made elsewhere")] = (),
        reason: Annotated[str | None, Field(description="why files handed in before hold for this source too")] = None,
        run: RunName = None,
    ) -> Answer:
        """Hand in a note or files, or end an edit or a probe once you have changed the source. Then call `run`."""
        if note is not None and (files or Run.find(Workspace.around(), run).flow.step(step).kind == "files"):
            raise InputError("a step takes either a note or files. `next` says which.")
        words = [*_plain(step, *files), *[NOTE] * (note is not None), *_options(reason=reason, run=run)]
        return await self._call("submit", *words, note=note or "")

    async def try_(self, run: RunName = None, wait_seconds: Wait = WAIT_SECONDS) -> Answer:
        """While the edit is open, build, test and time the working tree once. It is never evidence."""
        return await self._call("try", *_plain(run), wait=wait_seconds)

    async def shelve(self, run: RunName = None) -> Answer:
        """Park a change that came too early. It comes back when the edit opens."""
        return await self._call("shelve", *_plain(run))

    async def revert(self, run: RunName = None) -> Answer:
        """Save the working tree's change under a git ref, and return to the round's base."""
        return await self._call("revert", *_plain(run))

    async def skip(self, step: str, reason: str, run: RunName = None) -> Answer:
        """Skip an optional step or stop a loop, with a reason that the report shows."""
        return await self._call("skip", *_plain(step), *_options(reason=reason, run=run))

    async def abort(self, reason: str, run: RunName = None) -> Answer:
        """Give a run up for good. The working tree is left alone."""
        return await self._call("abort", *_plain(run), *_options(reason=reason))

    async def guard(self, paths: Sequence[str]) -> Answer:
        """Say whether these files may be edited now."""
        return await self._call("guard", *_plain(*paths))

    async def runs(self) -> Answer:
        """List the runs of this repository."""
        return await self._call("runs")

    async def report(self, run: RunName = None) -> Answer:
        """Get a finished run's report. If `next_offset` is set, `read_evidence` gives the rest."""
        answer = await self._call("report", *_plain(run))
        if answer.get("text") and answer.get("report"):
            return answer | evidence.page(answer["run"], answer["report"])
        return answer

    async def verify(self, run: RunName = None, commit: str | None = None) -> Answer:
        """Check that a run is finished, intact, and of the working tree or of that commit."""
        return await self._call("verify", *_plain(run), *_options(commit=commit))

    async def list_evidence(
        self, folder: str = "steps", run: RunName = None, offset: Annotated[int, Field(ge=0)] = 0
    ) -> Answer:
        """List a folder of the run: a step's `dir`, or a path from the run's folder. `steps` holds every attempt."""
        return evidence.listing(run, folder, offset)

    async def read_evidence(
        self,
        path: str,
        run: RunName = None,
        offset: Annotated[int, Field(description="in bytes; negative counts from the end, as for a log")] = 0,
        limit: Annotated[int, Field(ge=4, le=evidence.MOST_BYTES)] = evidence.PAGE_BYTES,
    ) -> Answer:
        """Read a page of one of the run's text files, such as a step's output.log. Go on from `next_offset`."""
        return evidence.page(run, path, offset, limit)


_READ_ONLY = {"flows", "status", "next", "wait", "guard", "runs", "report", "verify", "list_evidence", "read_evidence"}


def _as_tool(method: Callable[..., Awaitable[Answer]]) -> Callable[..., Awaitable[CallToolResult]]:
    @functools.wraps(method)
    async def tool(**arguments: Any) -> CallToolResult:
        try:
            answer = await method(**arguments)
        except (PassgateError, OSError, ValueError) as error:
            answer = {"error": str(error), "exit_code": int(getattr(error, "exit_code", Exit.USAGE))}
        text = writable(json.dumps(answer, ensure_ascii=False))  # a file's name need not be UTF-8
        return CallToolResult(
            content=[TextContent(type="text", text=text)],
            structured_content=json.loads(text),
            is_error=answer.get("exit_code", Exit.OK) not in (Exit.OK, Exit.WAITING),
        )

    return tool


def serve(program: Sequence[str]) -> None:
    """Serve until stdin closes. `program` is passgate's command line."""
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)  # an exception would wait for the thread that reads stdin
    jobs = Jobs(program)
    tools = Tools(jobs)
    server = MCPServer("passgate", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    for name in (name for name in vars(Tools) if not name.startswith("_")):
        hints = ToolAnnotations(read_only_hint=name in _READ_ONLY)
        server.add_tool(_as_tool(getattr(tools, name)), name.rstrip("_"), annotations=hints, structured_output=False)
    try:
        server.run()
    finally:
        jobs.close()
