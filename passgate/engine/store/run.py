"""A run's folder: finding it, making it, and being its one writer."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from passgate import __version__, language
from passgate._util import files
from passgate._util.resources import shipped
from passgate.engine.definition import Flow, Step
from passgate.engine.flow.settings import Settings, from_root, resolve
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.git import list_tree
from passgate.engine.source.scope import MARKDOWN, Scope
from passgate.engine.source.snapshots import Source
from passgate.engine.source.workspace import Workspace, run_number
from passgate.engine.store.history import Replay
from passgate.engine.store.journal import FORMAT, Entry, Journal
from passgate.engine.store.secrecy import flow_without_secrets
from passgate.errors import InputError, PassgateError, near_miss
from passgate.language import sentences, t


class Run:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.workspace = workspace
        self.folder = folder
        self.writing = self._sets_language = False
        self._load()

    def _load(self) -> None:
        self._read_in = language.current()
        self.journal = Journal(self.folder / "journal.jsonl")
        if not self.journal.entries:
            message = t("{}: its first line is damaged, so nothing in this run can be trusted.", self.journal.path)
            raise Refusal([Reason("intact", message, command="passgate start FLOW")])
        self.history = Replay(self.journal.entries)
        self.flow = self.history.flow
        self.id: str = self.history.start["run"]
        self.forget_settings()

    @classmethod
    def find(cls, workspace: Workspace, name: str | None = None) -> Run:
        """The run that a command is about, by its id, number or folder; by default the latest."""
        return cls(workspace, _find_folder(workspace, name))._choose_language()

    def _choose_language(self) -> Run:
        """Speak this run's language from now on."""
        self._sets_language, chosen = True, self.history.overrides.get("language")
        with suppress(PassgateError, OSError):  # the commands that need the settings say what is wrong with them
            chosen = chosen or self.settings.values.get("language")
            if self.history.finished and chosen == "en":  # only the default of that time, unless it was --set
                chosen = self.history.overrides.get("language")
        if language.choose(chosen if chosen in language.LANGUAGES else None) != self._read_in:
            self._load()  # its journal's messages
        return self

    @classmethod
    def readable(cls, workspace: Workspace) -> Iterator[Run]:
        """The workspace's runs, newest first, less those that cannot be opened."""
        for folder in reversed(workspace.run_folders()):
            try:
                run = cls(workspace, folder)
            except (PassgateError, OSError):
                continue
            yield run

    @classmethod
    def create(cls, workspace: Workspace, flow: Flow, flow_file: Path, overrides: Mapping[str, Any]) -> Run:
        import shutil

        root = workspace.root
        settings = resolve(root, flow, overrides)
        origin = None if flow_file.is_relative_to(shipped("flows")) else from_root(flow_file, root)
        own = list(dict.fromkeys([*([origin] if origin else []), *_earlier_notes(workspace)]))
        workspace.prepare()
        ignored = workspace.source.note_ignored() if workspace.source else ""
        tree = workspace.source.snapshot(scope_of(settings, own, root, ignored)) if workspace.source else None
        with files.locked(workspace.state / "cache" / "new.lock"):
            taken = [*workspace.runs.glob("*"), *workspace.run_folders()]
            number = 1 + max((run_number(path.name) for path in taken), default=0)
            # Linked worktrees share their refs, so the number alone would not keep two runs' refs apart.
            run_id = f"{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', flow.name).strip('-')[:40]}-{os.urandom(2).hex()}"
            if workspace.source and tree:
                workspace.source.keep(run_id, tree)
                _note_originals(flow, workspace.source)
            draft = workspace.runs / ".new"
            shutil.rmtree(draft, ignore_errors=True)
            files.write_atomically(draft / "flow.json", _flow_file(flow_without_secrets(flow.freeze())))
            Journal(draft / "journal.jsonl").append(
                "start",
                format=FORMAT,
                run=run_id,
                passgate=__version__,
                flow=flow.freeze(),
                origin=origin and {"path": origin, "digest": workspace.digests.file(flow_file)},
                overrides=overrides,
                source=tree,
                commit=workspace.source.head() if workspace.source else None,
                own_files=own,
                ignored=ignored,
                submodules=workspace.source.submodules() if workspace.source else {},
            )
            return cls(workspace, draft.rename(workspace.runs / run_id))._choose_language()

    @cached_property
    def settings(self) -> Settings:
        """Today's settings, or those with which the run finished."""
        if self.history.finished:
            defaults = {key: param.default for key, param in self.flow.params.items()}
            return Settings(self.flow.params, defaults | self.history.finished["settings"])
        return resolve(self.workspace.root, self.flow, self.history.overrides)

    @property
    def scope(self) -> Scope:
        if self.history.finished:
            return Scope(**self.history.finished["scope"])
        return scope_of(self.settings, self.history.own_files, self.workspace.root, self.history.ignored)

    def snapshot(self) -> str | None:
        """Today's source; None for a run that began outside a repository."""
        source = self.workspace.source
        return source.snapshot(self.scope) if source and self.history.base else None

    def keep_snapshot(self) -> str | None:
        """Today's source, shielded from `git gc`."""
        return self.keep(self.snapshot())

    def keep(self, tree: str | None) -> str | None:
        """Shield the latest snapshot from `git gc`, and record how its files are on disk."""
        known = {self.history.base, *(receipt.source for receipt in self.history.receipts)}
        if (source := self.workspace.source) and tree:
            if tree not in known:
                source.keep(self.id, tree)
            if tree == source.latest.tree:
                _note_originals(self.flow, source)
        return tree

    def changed(self, old: str | None, new: str | None) -> list[str]:
        return self.workspace.source.changed(old, new) if self.workspace.source else []

    def only_notes_added(self, old: str | None, new: str | None) -> bool:
        """Whether all that differs is new Markdown files, which stop being source when they are submitted."""
        if not (old and new and self.workspace.source):
            return False
        had = list_tree(self.workspace.source.root, old)
        return all(name.lower().endswith(MARKDOWN) and os.fsencode(name) not in had for name in self.changed(old, new))

    def command(self, verb: str, *words: str) -> str:
        """A command line that acts on this run, which it names unless it is the latest."""
        option = ["--run"] if verb in ("submit", "skip") else []
        return " ".join(["passgate", verb, *words, *([*option, self._name] if self._name else [])])

    @cached_property
    def _name(self) -> str:
        if not self.workspace.holds(self.folder):
            return shlex.quote(str(self.folder))
        return "" if self.workspace.run_folders()[-1:] == [self.folder] else shlex.quote(self.folder.name)

    def command_to_submit(self, step: Step) -> str:
        return self.command("submit", step.id, *(["PATH"] if step.kind == "files" else []))

    def command_to_start(self) -> str:
        """The command line that makes a new run of the same flow."""
        origin = self.history.start["origin"]
        flow = os.path.relpath(self.workspace.root / origin["path"]) if origin else self.flow.name
        return f"passgate start {shlex.quote(flow)}"

    def command_to_begin_again(self) -> str:
        return self.command_to_start() if self.history.ended else self.command("run", "--restart")

    def frozen_flow_changed(self) -> bool:
        try:
            return bool(json.loads((self.folder / "flow.json").read_bytes()) != self.journal.written[0]["flow"])
        except FileNotFoundError:
            return False  # the journal has it too
        except ValueError:
            return True

    def and_others(self) -> list[Run]:
        """This run, then the repository's other readable ones."""
        return [self, *(other for other in Run.readable(self.workspace) if other.folder != self.folder)]

    def contains(self, path: Path) -> bool:
        """Whether it lies in the run's folder, wherever links lead. Only such files may be passed on to readers."""
        return path.resolve().is_relative_to(self.folder.resolve())

    def is_busy(self) -> bool:
        """Whether another process is writing to the run."""
        return not self.writing and files.is_locked(self.folder / "lock")

    @contextmanager
    def writer(self) -> Iterator[None]:
        if not os.access(self.journal.path, os.W_OK):
            problem = t("{} cannot be written: it is another user's, or read-only.", self.folder)
            way_on = t("You can look at this run and verify it. To go on with it, work in a copy that you own.")
            raise InputError(sentences([problem, way_on]))
        with files.locked(self.folder / "lock", f"process {os.getpid()}", self._turn_away):
            self._load()  # it may have grown before the lock was ours
            self.writing = True
            try:
                self._prepare()
                if self.history.begun:
                    from passgate.engine.process.owners import end_orphans
                    from passgate.masking.files import mask_folder

                    end_orphans(self.history.begun["owner"])
                    with suppress(PassgateError, OSError):  # a killed attempt's files are still as it wrote them
                        self.settings.reader()  # which learns their secrets
                        mask_folder(self.folder / "steps" / Path(self.history.begun["dir"]).name)
                        self.forget_settings()
                if not (self.folder / "flow.json").exists():
                    files.write_atomically(self.folder / "flow.json", _flow_file(self.journal.written[0]["flow"]))
                yield
            finally:
                self.writing = False

    def _prepare(self) -> None:
        if self.workspace.holds(self.folder):
            with suppress(OSError):  # `gc` must work on a full disk
                self.workspace.prepare()

    def _turn_away(self, holder: str) -> NoReturn:
        who = t("process {}", pid) if (pid := holder.removeprefix("process ")) != holder else holder
        message = t("Run {} is being written by {}. Wait for it, or interrupt it.", self.id, who)
        raise Refusal([Reason("writer", message, None, t("A run has one writer at a time."), self.command("status"))])

    def record(self, kind: str, /, **fields: Any) -> Entry:
        assert self.writing
        entry = self.journal.append(kind, **fields)
        self.history.apply(entry)
        if kind == "receipt":  # the step may have run `git clean`
            self._prepare()
        if kind in ("set", "restart", "finish"):
            self.forget_settings()
        if self._sets_language and "language" in fields.get("overrides", ()):
            self._choose_language()
        return entry

    def forget_settings(self) -> None:
        """Have them read again: the files may have changed while a long step ran, and a later run have begun."""
        self.__dict__.pop("settings", None)
        self.__dict__.pop("_name", None)

    def new_attempt_folder(self, step_id: str) -> Path:
        """A folder that nothing has written to, whatever lies about from crashes or forgers."""
        steps = self.folder / "steps"
        recorded = (entry["dir"].removeprefix("steps/") for entry in self.journal.entries if entry.get("dir"))
        number = 1 + max(map(run_number, [*recorded, *(path.name for path in steps.glob("*"))]), default=0)
        folder = steps / f"{number:03}-{step_id}"
        folder.mkdir(parents=True)
        return folder


def _find_folder(workspace: Workspace, name: str | None) -> Path:
    folders = workspace.run_folders()
    if name is None:
        if not folders:
            raise InputError(t("there is no run in {}. Make one with: passgate start FLOW", workspace.root))
        return folders[-1]
    for folder in reversed(folders):
        if name == folder.name or (name.isdecimal() and int(name) == run_number(folder.name)):
            return folder
    if (Path(name) / "journal.jsonl").is_file():
        return Path(name).resolve()
    hint = near_miss(name, [folder.name for folder in folders], t("See: passgate runs"))
    raise InputError(t("there is no run '{}' in {}.", name, workspace.root) + hint)


def _note_originals(flow: Flow, source: Source) -> None:
    """Only a flow that lets the source change ever puts files back."""
    if flow.edit or flow.probe:
        from passgate.engine.source import originals

        originals.note(source)


def _earlier_notes(workspace: Workspace) -> list[str]:
    """The last run's notes in the repository. They are not source, and may well be written over for this one."""
    last = next(Run.readable(workspace), None)
    return [path for path in last.history.own_files if path.lower().endswith(MARKDOWN)] if last else []


def scope_of(settings: Settings, own_files: list[str], root: Path, ignored: str = "") -> Scope:
    target = [from_root(settings.target_file, root)] if settings.target_file else []
    own = [path for path in (*own_files, *target) if not Path(path).is_absolute()]
    return Scope(settings.values["generated"], settings.values["source"], own, ignored)


def _flow_file(frozen: Mapping[str, Any]) -> bytes:
    return json.dumps(frozen, indent=1).encode() + b"\n"
