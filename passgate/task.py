"""All that a task may use of the engine. docs/reference/task-interface.md describes each name."""

from passgate._util.durations import clock
from passgate._util.files import locked
from passgate._util.globs import matcher
from passgate._util.resources import shipped
from passgate._util.templating import cell, render
from passgate._util.translations import load_result, save_result
from passgate.engine.context import LOG, Context, tail
from passgate.engine.definition import Command, Param
from passgate.engine.facts import LEAD, Fact, fields_of
from passgate.engine.flow.fact_uses import BY_KIND
from passgate.engine.flow.params import as_variable, paths_of, variable
from passgate.engine.flow.preflight import Setup, SetupCheck
from passgate.engine.flow.settings import Settings, from_root
from passgate.engine.gates.outcomes import Attempt, Candidate
from passgate.engine.gates.rejections import fault_of_machine, machine_failed
from passgate.engine.gates.rules import show
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.process.children import Outcome
from passgate.engine.reasons import cause_of
from passgate.engine.source.digests import load_cache, save_cache, walk
from passgate.engine.source.digests import of_value as digest_of
from passgate.engine.source.scope import is_litter
from passgate.engine.steps.imports import FOLDER as IMPORT_FOLDER
from passgate.engine.store.history import Receipt
from passgate.engine.store.journal import Entry
from passgate.engine.submit import NOTE, PATCH, Submission
from passgate.engine.views import Repository, RunHistory
from passgate.language import some

IMPORT_FACTS = BY_KIND["files"]

__all__ = [  # noqa: RUF022 (by subject)
    "Command", "Fact", "Param", "fields_of", "SetupCheck", "Context", "Setup", "Submission",
    "Attempt", "Candidate", "Entry", "Outcome", "Receipt", "Repository", "RunHistory", "Settings", "StepRun",
    "IMPORT_FACTS", "IMPORT_FOLDER", "LEAD", "LOG", "NOTE", "PATCH",
    "as_variable", "paths_of", "variable", "from_root", "is_litter", "matcher", "walk",
    "digest_of", "load_cache", "save_cache", "cause_of", "fault_of_machine", "machine_failed", "show", "some", "tail",
    "cell", "clock", "render", "load_result", "save_result", "locked", "shipped",
]  # fmt: skip
