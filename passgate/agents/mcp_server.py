# not a message: all of its text is for an agent's model
"""The MCP server: it offers the tools, and waits for their calls."""

from __future__ import annotations

import inspect
import json
import os
import signal
from collections.abc import Sequence
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from passgate import __version__
from passgate._util.templating import writable
from passgate.agents.entries import WITHHELD_BY_GEMINI
from passgate.agents.mcp_jobs import Jobs
from passgate.agents.mcp_tools import Tools
from passgate.errors import Exit
from passgate.operations.results import Json

WAIT_SECONDS = 30
"""Under the minute after which some clients give a call up."""

_INSTRUCTIONS = """\
passgate runs a flow whose steps are gated by evidence. Call `start`, then `next`, do what it says, `submit`, `run`,
and repeat until the state is "done". Change the source only while the run waits for an edit or a probe. An answer gives
the state, the reasons and the next `command`: where that says `passgate X`, call the tool X. An answer with a `job` is
still running: call `wait`. Meanwhile `next` may give a form, which you can `submit` at once.
`run` is a run's id or number, the latest by default. Each of `settings` is KEY=VALUE.
Claim a result only when `verify` passes."""

_LONG = {"start", "run", "try_"}
_READ_ONLY = {"flows", "status", "next", "wait", "guard", "runs", "report", "verify", "list_evidence", "read_evidence"}
Wait = Annotated[float, Field(ge=0, le=600, description="seconds to wait before answering 'running'")]


def _result(reply: Json) -> CallToolResult:
    text = writable(json.dumps(reply, ensure_ascii=False))  # a file's name need not be UTF-8
    failed = reply.get("exit_code", Exit.OK) not in (Exit.OK, Exit.WAITING)
    content = TextContent(type="text", text=text)
    return CallToolResult(content=[content], structured_content=json.loads(text), is_error=failed)


def _as_job(jobs: Jobs, name: str) -> Any:
    """A function with the signature of that method of Tools, from which the server makes the tool's schema."""

    async def tool(wait_seconds: Wait = WAIT_SECONDS, **arguments: Any) -> CallToolResult:
        return _result(await jobs.wait(jobs.start(name, arguments), wait_seconds))

    own, method = inspect.signature(tool, eval_str=True), getattr(Tools, name)
    _, *parameters = inspect.signature(method, eval_str=True).parameters.values()
    parameters += [own.parameters["wait_seconds"]] * (name in _LONG)
    vars(tool)["__signature__"], tool.__doc__ = own.replace(parameters=parameters), inspect.getdoc(method)
    return tool


def serve(program: Sequence[str]) -> None:
    """Serve until stdin closes. `program` is passgate's command line."""
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)  # an exception would wait for the thread that reads stdin
    for name in [name for name, value in os.environ.items() if not value and WITHHELD_BY_GEMINI.search(name)]:
        del os.environ[name]
    jobs = Jobs(program)

    async def wait(job: int | None = None, wait_seconds: Wait = WAIT_SECONDS) -> CallToolResult:
        """Wait for a call that answered 'running', and get its result."""
        return _result(await jobs.wait(job, wait_seconds))

    async def interrupt(job: int | None = None) -> CallToolResult:
        """Stop a call that answered 'running', as Ctrl-C does. Finished steps are kept."""
        return _result(await jobs.wait(job, WAIT_SECONDS, interrupt=True))

    tools = {name: _as_job(jobs, name) for name in vars(Tools) if not name.startswith("_")}
    server = MCPServer("passgate", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    for name, tool in (tools | {"wait": wait, "interrupt": interrupt}).items():
        hints = ToolAnnotations(read_only_hint=name in _READ_ONLY)
        server.add_tool(tool, name.rstrip("_"), annotations=hints, structured_output=False)
    try:
        server.run()
    finally:
        jobs.close()
