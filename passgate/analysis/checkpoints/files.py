"""Finding the dumps of `pass_verify_save`, and the golden files, below whichever folder was named."""

from __future__ import annotations

import csv
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from passgate.analysis.checkpoints.model import Saved
from passgate.analysis.tensors.read import SUFFIXES, read_tensors
from passgate.errors import InputError
from passgate.language import t

GOLDEN = "golden_"
_STAMPED = re.compile(r"(.+)_([0-9]{16})")
_DEEPEST = 5
# The tables of PyPTO's own check, their column of results and its failures: up to r0.2.0, and from v9.1.0.
_BRIEFS = ("verify*/verify_result_brief.csv", "verify*/verify_graph_result_brief.csv")
_RESULT_COLUMNS = {"VERIFYRESULT", "AB>RESULT"}
_FAILURES = {"FAILED", "FAIL", "EXCEPTION"}


def _walk(path: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    if not path.is_dir():
        yield from [path] if path.is_file() else []
    elif depth:
        try:
            children = sorted(path.iterdir())
        except OSError as error:
            raise InputError(t("{} cannot be listed: {}. Fix its permissions.", path, error.strerror)) from error
        for child in children:
            # A hidden folder may be .passgate, with the dumps of earlier runs.
            yield from () if child.name.startswith(".") else _walk(child, depth - 1)


def _is_golden(file: Path) -> bool:
    return file.name.lower().startswith(GOLDEN) and file.suffix.lower() in SUFFIXES


def _is_dump(file: Path) -> bool:
    # The verifier's own tensors have names such as tensor_graph~2~golden~<time>.data.
    stamped = file.suffix.lower() == ".data" and _STAMPED.fullmatch(file.stem)
    return bool(stamped) and "~" not in file.name and not _is_golden(file)


def dump_files(path: Path) -> list[Path]:
    return list(filter(_is_dump, _walk(path)))


def golden_files(path: Path) -> list[Path]:
    return list(filter(_is_golden, _walk(path)))


def holds_tensors(path: Path) -> bool:
    return any(file.suffix.lower() in SUFFIXES or file.name == "dump.json" for file in _walk(path))


def other_tensor_files(goldens: list[Path]) -> list[str]:
    beside = (file for folder in {file.parent for file in goldens} for file in _walk(folder, 1))
    return sorted(f.name for f in beside if f.suffix.lower() in SUFFIXES and not _is_golden(f) and not _is_dump(f))


def newest_run(path: Path, files: list[Path]) -> tuple[list[Path], list[str]]:
    """The dumps of one run, and warnings. PyPTO adds a folder output_<time> for each run, and keeps the old ones."""
    folders = sorted({file.parent for file in files})
    runs = [folder.parent for folder in folders if folder.parent.name.startswith("output_")]
    if len(folders) > 1 and (len(runs) < len(folders) or len({run.parent for run in runs}) > 1):
        why = t("{} holds the dumps of unrelated runs, such as {} and {}. Name one.", path, folders[0], folders[-1])
        raise InputError(why)
    if not runs or runs[-1] == path or path not in runs[-1].parents:
        return files, []
    warnings, read = [], runs[-1].name
    if (last := max(runs[-1].parent.glob("output_*")).name) != read:
        warnings.append(t("{} is newer than {}, and has no dumps. See whether that run crashed.", last, read))
    if len(runs) > 1:
        warnings.append(t("Of {} runs only the newest, {}, was read. For another, name it.", len(runs), read))
    return [file for file in files if file.parent == folders[-1]], warnings


def _name_and_time(file: Path) -> tuple[str, int]:
    stem = file.stem[len(GOLDEN) :] if _is_golden(file) else file.stem
    stamped = _STAMPED.fullmatch(stem)
    return (stamped[1], int(stamped[2])) if stamped else (stem, 0)


def read_sides(golden_paths: list[Path], dump_paths: list[Path]) -> tuple[list[Saved], list[Saved]]:
    """Each side supplies what the other's files leave open: the kind of a dump's fp8, a raw golden's type and shape."""
    _refuse_twins(golden_paths)
    raw = [file for file in golden_paths if file.suffix.lower() == ".bin" and not zipfile.is_zipfile(file)]
    goldens = [_read(file, {}) for file in golden_paths if file not in raw]
    typed = {each.name: each for each in goldens}
    dumps = [_read(file, typed, shaped=False) for file in dump_paths]
    typed = {each.name: each for each in reversed(dumps)}
    return [*goldens, *(_read(file, typed) for file in raw)], dumps


def _refuse_twins(files: list[Path]) -> None:
    seen: dict[tuple[str, int], Path] = {}
    for file in files:
        name, _ = key = _name_and_time(file)
        if (twin := seen.setdefault(key, file)) != file:
            why = t("{} and {} are both goldens of {}. Remove one, or name a lower folder.", twin, file, name)
            raise InputError(why)


def _read(file: Path, other_side: dict[str, Saved], shaped: bool = True) -> Saved:
    name, time = _name_and_time(file)
    like = other_side.get(name)
    tensors = read_tensors(file, like.dtype if like else None, like.tensor.shape if like and shaped else None)
    if len(tensors) != 1:
        raise InputError(t("{} holds {} tensors. Save each checkpoint in a file of its own.", file, len(tensors)))
    (tensor,) = tensors.values()
    return Saved(name, time, tensor, tensor.dtype)


def failed_output_checks(dumps: list[Path]) -> list[Path]:
    """PyPTO's own checks of the kernel's output that failed. It raises nothing for them, and exits 0."""
    runs = {file.parent.parent for file in dumps if file.parent.name == "tensor"}
    return list(filter(_reports_failure, sorted(brief for run in runs for name in _BRIEFS for brief in run.glob(name))))


def _reports_failure(brief: Path) -> bool:
    column, has_rows = None, False
    try:
        with brief.open(encoding="utf-8-sig", errors="replace", newline="") as text:
            for row in csv.reader(re.sub(r"[;\t]", ",", line) for line in text):
                cells = [cell.strip().upper() for cell in row]
                has_rows |= any(cells)
                if column is None:
                    column = next((at for at, cell in enumerate(cells) if cell in _RESULT_COLUMNS), None)
                elif not _FAILURES.isdisjoint(cells[column:]):  # a separator inside an earlier cell moves it right
                    return True
    except (OSError, csv.Error) as error:
        raise InputError(t("{} cannot be read: {}. Run the kernel again.", brief, error)) from error
    if has_rows and column is None:
        raise InputError(t("{} has no column AB>RESULT or verifyResult. Copy it again as PyPTO wrote it.", brief))
    return False
