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
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from passgate.engine.steps.driver import RunDriver
from passgate.errors import InputError, ToolError
from passgate.language import sentences, t
from passgate.runner import _settings, endpoint
from passgate.runner.hosted import hosted
from passgate.runner.server import embedded

_ATTEMPTS = 3


def execute(work: RunDriver, say: Callable[[str], None]) -> None:
    """Take `work` as far as it goes, inside its Prefect flow run. What `work` raises comes out unchanged."""
    if chosen := endpoint.chosen():
        endpoint.require_reachable(chosen)
        settings = _settings.for_chosen_client(on_loopback=chosen.on_loopback)
    else:
        embedded.warm()  # it starts while Prefect is imported
        settings = _settings.for_embedded_client(embedded.folder())
    with patch.dict(os.environ, settings, clear=True), contextlib.ExitStack() as holds:
        if not chosen:
            holds.enter_context(embedded.in_use())
        _import_prefect()
        from passgate.runner._flow import FlowRunner, ServerLost

        # The embedded server can be started again, so it is worth pausing for. Another is told when it is back.
        runner = FlowRunner(work, stop_when_lost=not chosen, hosted=hosted.get())
        failures = 0
        while True:
            target, steps_before = chosen or embedded.ensure(say).endpoint, runner.steps_taken
            try:
                runner.drive(target)
                return
            except ServerLost as lost:
                failures = 1 if runner.steps_taken > steps_before else failures + 1
                if failures == _ATTEMPTS:
                    raise _gave_up(target, lost, own=not chosen) from lost
            time.sleep(0.6 * failures)  # long enough for a server whose files are gone to notice
            if not chosen:
                holds.enter_context(embedded.in_use())  # the lock's file may have gone with them


def _gave_up(target: endpoint.Endpoint, cause: Exception, *, own: bool) -> ToolError:
    remedy = t("Fix that, or unset PREFECT_API_URL to use the embedded server.")
    if own:
        remedy = t("Its log is {}. After `passgate server stop`, a new one is started.", embedded.log_file())
    failed = t("the Prefect server at {} failed: {}.", target.api_url, cause)
    return ToolError(sentences([failed, remedy, t("Finished steps are kept; `passgate run` resumes the run.")]))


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
            raise InputError(t("a PREFECT_* variable or profile is wrong. Correct or unset it.\n{}", error)) from error
        raise
    finally:
        root.handlers = handlers or [logging.NullHandler()]  # Prefect adds one that writes to the terminal
        gc.freeze()
        if collecting:
            gc.enable()
