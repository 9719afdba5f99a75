"""Taking in evidence that was made elsewhere, such as on an NPU host.

passgate cannot see what source such files came from. So they speak for the source of the moment at which they are
handed in, and handing the same bytes in for another source takes a reason.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.steps.intake import hand_in
from passgate.engine.steps.submissions import Accepted
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import t

FOLDER = "files"


def take_in(run: Run, step_id: str, paths: Sequence[Path], reason: str, say: Callable[[str], None]) -> RunStatus:
    _check_paths(run, step_id, paths)
    return hand_in(run, step_id, paths, lambda _, step_run: _copy_in(run, step_run, paths, reason), say)


def _copy_in(run: Run, step_run: StepRun, paths: Sequence[Path], reason: str) -> Accepted:
    out = run.new_attempt_folder(step_run.step.id)
    try:
        (out / FOLDER).mkdir()
        for path in paths:
            _copy(path, out / FOLDER / path.resolve().name)
        files = run.workspace.digests.folder(out)
        _check_content(run, step_run, files, reason)
    except BaseException:
        shutil.rmtree(out, ignore_errors=True)  # only copies
        raise
    return out, {
        "message": t("{:# imported file|# imported files}", len(files)),
        "source": step_run.source,
        "files": files,
        "bulk": [FOLDER],
        "facts": {"imported": [path.resolve().name for path in paths], "reason": reason},
    }


def _check_paths(run: Run, step_id: str, paths: Sequence[Path]) -> None:
    if not paths:
        raise InputError(t("the step '{}' takes files. Name them: {}", step_id, run.command("submit", step_id, "PATH")))
    for path in paths:
        if not path.is_file() and not path.is_dir():
            raise InputError(t("{}: no such file or folder.", path))
        if any(own.is_relative_to(path.resolve()) for own in (run.folder.resolve(), run.workspace.shown(run.folder))):
            raise InputError(t("{} holds the run itself. Name the captured files, or a folder with only them.", path))
    if len({path.resolve().name for path in paths}) < len(paths):
        raise InputError(t("two of those have the same name. Name the folder that holds them both."))


def _copy(path: Path, to: Path) -> None:
    try:
        shutil.copytree(path, to, copy_function=shutil.copyfile) if path.is_dir() else shutil.copyfile(path, to)
    except shutil.Error as error:
        raise InputError(t("{} cannot be copied whole: {}. Fix or remove those files.", path, error)) from error


def _check_content(run: Run, step_run: StepRun, files: dict[str, str], reason: str) -> None:
    step = step_run.step.id
    if not files:
        raise Refusal([Reason("sufficient", t("There is no file in what was named."), step)])
    earlier = [receipt for receipt in run.history.receipts if receipt.step == step and receipt.files]
    same = [receipt for receipt in earlier if sorted(receipt.files.values()) == sorted(files.values())]
    if same and not reason and all(receipt.source != step_run.source for receipt in same):
        message = t("These are the very bytes that were handed in before the source changed:")
        why = t("Files that were captured before a change say nothing about it.")
        way_on = t("capture them again; or, if the change cannot affect them, say why with --reason")
        raise Refusal([Reason("fresh", message, step, why, way_on, run.changed(same[-1].source, step_run.source))])
