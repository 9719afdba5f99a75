"""Executes a run on Prefect. Importing this module does not import Prefect; calling `execute` does."""

from __future__ import annotations

import contextlib
import gc
import importlib
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from passgate.errors import InputError, ToolError
from passgate.runner import _settings, endpoint
from passgate.runner.server import embedded
from passgate.runner.work import Work, hosted

_ATTEMPTS = 3


def execute(work: Work, say: Callable[[str], None]) -> None:
    """Take `work` as far as it goes, inside its Prefect flow run. What `work` raises comes out unchanged."""
    if chosen := endpoint.chosen():
        endpoint.require_reachable(chosen)
        settings = _settings.for_chosen_client(on_loopback=chosen.on_loopback)
    else:
        embedded.warm()  # it starts while Prefect is imported
        settings = _settings.for_embedded_client(embedded.folder())
    with _environment(settings), contextlib.ExitStack() as holds:
        if not chosen:
            holds.enter_context(embedded.in_use())
        _import_prefect()
        from passgate.runner._flow import Driver, ServerLost

        # The embedded server can be started again, so it is worth pausing for. Another gets its news when it is back.
        driver = Driver(work, stop_when_lost=not chosen, hosted=hosted.get())
        failures = 0
        while True:
            target, steps_before = chosen or embedded.ensure(say).endpoint, driver.steps_taken
            try:
                driver.drive(target)
                return
            except ServerLost as lost:
                failures = 1 if driver.steps_taken > steps_before else failures + 1
                if failures == _ATTEMPTS:
                    raise _gave_up(target, lost, own=not chosen) from lost
            time.sleep(0.6 * failures)  # long enough for a server whose files are gone to notice
            if not chosen:
                holds.enter_context(embedded.in_use())  # the lock's file may have gone with them


def _gave_up(target: endpoint.Endpoint, cause: Exception, *, own: bool) -> ToolError:
    remedy = (
        f"Its log is {embedded.log_file()}, and `passgate server stop` makes way for a new one."
        if own
        else "Put that right, or unset PREFECT_API_URL to use the embedded server."
    )
    return ToolError(
        f"the Prefect server at {target.api_url} failed: {cause}. {remedy} "
        "Finished steps are kept; `passgate run` resumes the run."
    )


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    def become(wanted: Mapping[str, str]) -> None:
        for name in os.environ.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted)

    before = dict(os.environ)
    try:
        become(variables)
        yield
    finally:
        become(before)


def _import_prefect() -> None:
    if "passgate.runner._flow" in sys.modules:
        return
    root = logging.getLogger()
    handlers, collecting = root.handlers[:], gc.isenabled()
    gc.disable()  # imports make no garbage, and collecting during them is a large part of their cost
    try:
        # Prefect reads .env, prefect.toml and pyproject.toml from the current folder as it is imported.
        with contextlib.chdir(Path(__file__).parent), warnings.catch_warnings(action="ignore"):
            importlib.import_module("passgate.runner._flow")
    except Exception as error:
        if type(error).__name__ in ("ValidationError", "SettingsError"):
            raise InputError(f"a PREFECT_* variable or profile is wrong. Correct or unset it.\n{error}") from error
        raise
    finally:
        root.handlers = handlers or [logging.NullHandler()]  # Prefect adds one that writes to the terminal
        gc.freeze()
        if collecting:
            gc.enable()
