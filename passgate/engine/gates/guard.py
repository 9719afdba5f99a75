"""Whether a file may be written now: what the gates would say afterwards, asked beforehand.

An edit is refused if it would get a run refused, void the step that is running, or damage a record. One that only makes
evidence stale is allowed, since `run` makes that again.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from passgate._util import files
from passgate.engine.flow import expressions
from passgate.engine.flow.params import FILE_NAME, paths_of
from passgate.engine.gates import probes
from passgate.engine.gates.run_status import WHY_FROZEN, WHY_LOCKED, RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source import ignored, inputs
from passgate.engine.source.git import ask, git_folders, list_tree, store_of
from passgate.engine.source.scope import MARKDOWN, is_litter
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import some, t


def objections(paths: Sequence[Path], here: Path, only: Run | None = None) -> list[Reason]:
    """Why these paths, typed in the folder `here`, may not be written now; nothing if they may."""
    targets = list(dict.fromkeys(real(here / path) for path in paths))
    reasons, unreadable = list(_records(targets)), None
    for run in [only] if only else (run for space in workspaces(here, targets) for run in current_runs(space)):
        try:
            reasons += signed(run, _of_open_run(run, targets)) if is_open(run) else []
        except InputError as error:  # one run's unreadable settings must not silence the others
            unreadable = error
    # Such settings have to be fixed, so nothing is said against the files that may hold them.
    if unreadable and not reasons and any(path.suffix not in (".yaml", ".yml") for path in targets):
        raise unreadable
    return reasons


def real(path: Path) -> Path:
    """Where a write would land. Unlike `resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def workspaces(here: Path, paths: Sequence[Path] = ()) -> list[Workspace]:
    """Those whose runs may care: a nested repository is source of the outer one too, and inputs may lie anywhere."""
    folders = {folder for path in paths for folder in (path, *path.parents)} | {Workspace.around(here).root}
    return [space for space in map(Workspace, sorted(folders)) if os.path.isdir(space.runs)]  # noqa: PTH112


def current_runs(workspace: Workspace) -> list[Run]:
    """Newest first: the latest run of each flow, which has taken the place of the others, and any that is running."""
    runs, flows = [], set()
    for folder in reversed(workspace.run_folders()):
        flow = folder.name.partition("-")[2].rpartition("-")[0]  # so that old runs cost no reading
        if flow not in flows or files.is_locked(folder / "lock"):
            flows.add(flow)
            with suppress(Refusal):  # its first line is damaged, so nothing is left to protect
                runs.append(Run(workspace, folder))
    return runs


def is_open(run: Run) -> bool:
    return not run.history.ended


def signed(run: Run, reasons: list[Reason]) -> list[Reason]:
    """Name the run, where it is not the one that a bare `status` shows."""
    here, root = Workspace.around(), run.workspace.root
    if not reasons or here.run_folders()[-1:] == [run.folder]:
        return reasons
    first = reasons[0]
    message = t("Run {} is open. {}", run.id, first.message)
    way_on = t("{}; or, if that run is no longer needed, `{}`", first.command, run.command("abort"))
    way_on = way_on if here.root == root else t("in {}: {}", root, way_on)
    return [replace(first, message=message, command=way_on), *reasons[1:]]


def is_source(run: Run, path: Path) -> bool:
    """Whether a snapshot would hold this file, which need not exist; or, given a folder, something in it."""
    root, source = run.workspace.root, run.workspace.source
    if not source or not run.history.base or not path.is_relative_to(root):
        return False
    parts = path.relative_to(root).parts
    name = os.fsencode("/".join(parts))
    if path.is_dir():
        prefix = os.fsencode("".join(f"{part}/" for part in parts))
        return any(each.startswith(prefix) for each in source.paths) or is_source(run, path / "new-file")
    if name in source.paths:
        return True
    if ".git" in parts or not run.scope.select([name]) or _ignored(root, path):
        return False
    return not ignored.covering(ignored.load(store_of(root), run.scope.ignored), name)


def _ignored(root: Path, path: Path) -> bool:
    """Each repository on the way down has its own rules, and another worktree of this one is no part of it."""
    inner = [folder for folder in reversed(path.parents) if root in folder.parents and (folder / ".git").exists()]
    if any(git_folders(folder)[1] == git_folders(root)[1] for folder in inner):
        return True
    names = ((folder, bytes(below.relative_to(folder))) for folder, below in pairwise([root, *inner, path]))
    return any(ask(folder, "check-ignore", "-z", "--stdin", stdin=b"./%s\0" % name) for folder, name in names)


def may_change(status: RunStatus) -> bool:
    """Whether the run would take a source that it has not seen before."""
    return not status.edit or status.edit_is_open or probes.probing(status.run.flow, status.step_runs, None).open


def too_early(status: RunStatus, names: list[str]) -> list[Reason]:
    """The refusal of a change to these source files, and then what `status` says."""
    way_on = status.run.command("run" if status.state == "ready" else "next")
    message = t("The edit is not open, so the source may not change:")
    return [Reason("source", message, None, status.why_edit_is_shut(), way_on, names), *status.reasons]


def _records(paths: list[Path]) -> Iterator[Reason]:
    """Ended runs count too: they must go on verifying."""
    if names := [str(space.shown(path)) for path in paths if (space := _workspace_of(path))]:
        why = t("Only what passgate recorded is evidence, and damaged evidence is never built on.")
        way_on = t("`passgate next` names the form to fill in, and `passgate run` makes evidence again")
        yield Reason("intact", t("A run's journal and evidence are only for reading:"), None, why, way_on, names)


def _workspace_of(path: Path) -> Workspace | None:
    """The workspace of the run whose record this is, if it is one."""
    for folder in (path, *path.parents):
        if (workspace := Workspace.of_runs(folder.parent)) and (folder / "journal.jsonl").exists():
            return workspace if _is_record(path.relative_to(folder)) else None
    return None


def _is_record(path: Path) -> bool:
    if path.parts[:1] == ("steps",):
        return not is_litter(str(path))
    return path.parts in ((), ("journal.jsonl",), ("flow.json",), ("lock",)) or path.match("forms/.*.blank")


def _of_open_run(run: Run, paths: list[Path]) -> list[Reason]:
    status = RunStatus(run)
    source = [path for path in paths if is_source(run, path)]
    reasons = [*_locked(status, paths), *_flow_file(run, paths)]
    if not may_change(status) and (early := [path for path in source if not _may_be_the_note(status, path)]):
        return [*reasons, *too_early(status, _names(run, early))]
    step_run = status.next
    if status.state == "running" and step_run and not step_run.step.waits:
        in_a_copy = step_run.step.on_base is not None or step_run.source != status.source
        watched: list[str | Path] = [run.workspace.work, *_inputs(run, step_run)]
        if used := [path for path in paths if (path in source and not in_a_copy) or _within(run, path, watched)]:
            message, why = t("It is running, and uses:"), t("A change while a step runs voids the attempt.")
            way_on = t("wait until `{}` no longer says running", run.command("status"))
            reasons.append(Reason("writer", message, step_run.step.id, why, way_on, _names(run, used)))
    return reasons


def _may_be_the_note(status: RunStatus, path: Path) -> bool:
    """A new Markdown file stops being source when it is submitted as the note that the run waits for."""
    run, step_run = status.run, status.next
    if not step_run or step_run.step.kind != "note" or not step_run.source or path.suffix.lower() not in MARKDOWN:
        return False
    return bytes(path.relative_to(run.workspace.root)) not in list_tree(run.workspace.root, step_run.source)


def _inputs(run: Run, step_run: StepRun) -> list[str]:
    """What a running step may be reading. Only its receipt will say for sure."""
    names = [path for key, param in run.flow.params.items() for path in paths_of(param, run.settings.values[key])]
    with suppress(expressions.ExpressionError):
        names += map(str, expressions.expand(step_run.step.inputs, step_run.names(run, run.settings.reader())))
    return names


def _locked(status: RunStatus, paths: list[Path]) -> Iterator[Reason]:
    """What has been changed already is left free, so that it can be put back."""
    run, opened = status.run, status.run.history.opened
    if not opened:
        return
    unchanged = list(opened["files"].keys() - inputs.changed(run.workspace, opened["files"]))
    if named := [path for path in paths if _within(run, path, unchanged)]:
        message = t("Files that the settings name are locked since the edit opened:")
        way_on = t("leave them; or `{}`, change them, and `{}`", run.command("abort"), run.command_to_start())
        yield Reason("settings", message, None, t(WHY_LOCKED), way_on, _names(run, named))
    keys = [key for key in opened["settings"] if key not in run.history.overrides]
    holders = [Path(FILE_NAME), *filter(None, [run.settings.target_file])]
    intact = not run.settings.missing() and all(run.settings.values[key] == opened["settings"][key] for key in keys)
    if keys and intact and (named := [path for path in paths if _within(run, path, holders)]):
        message = t("The settings {} are locked since the edit opened, and are read from:", some(keys))
        way_on = t("`{}` changes a setting; for a locked one, add --restart", run.command("run", "--set", "KEY=VALUE"))
        yield Reason("settings", message, None, t(WHY_LOCKED), way_on, _names(run, named))


def _flow_file(run: Run, paths: list[Path]) -> Iterator[Reason]:
    origin, workspace = run.history.start["origin"], run.workspace
    file = origin and real(workspace.root / origin["path"])
    if file in paths and workspace.digests.file(file) == origin["digest"]:
        way_on = f"`{run.command('abort')}`, change the flow, and begin again with `{run.command_to_start()}`"
        yield Reason("settings", t("The run's flow may not change:"), None, t(WHY_FROZEN), way_on, [origin["path"]])


def _within(run: Run, path: Path, names: Sequence[str | Path]) -> bool:
    places = [real(run.workspace.root / Path(name).expanduser()) for name in names]
    return path in places or (not is_litter(path.name) and any(place in path.parents for place in places))


def _names(run: Run, paths: list[Path]) -> list[str]:
    root = run.workspace.root
    return [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths]
