"""Comparing a folder of `pass_verify_save` dumps with a folder of golden files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from passgate.analysis.checkpoints import files
from passgate.analysis.checkpoints.judge import judge
from passgate.analysis.checkpoints.model import Checkpoints
from passgate.errors import InputError
from passgate.language import t


def is_checkpoints(golden: Path, actual: Path) -> bool:
    """Whether these are a kernel's checkpoints, and not a model's dumps or two plain tensors."""
    if golden.is_file() and actual.is_file():
        return False
    if files.dump_files(actual) or _are_swapped(golden, actual):
        return True
    # Goldens whose kernel saved nothing are still checkpoints, and inconclusive ones.
    return actual.is_dir() and bool(files.golden_files(golden)) and not files.holds_tensors(actual)


def _are_swapped(golden: Path, actual: Path) -> bool:
    has_goldens = bool(files.golden_files(actual)) and not files.golden_files(golden)
    return has_goldens and bool(files.dump_files(golden)) and not files.dump_files(actual)


def compare_checkpoints(
    golden: Path, actual: Path, tolerances: Mapping[str, str] = {}, *, one_run: bool = False
) -> Checkpoints:
    """The golden side is files named golden_<checkpoint>, or else the dumps of a good run.

    With `one_run`, all below `actual` is known to come from one command. Otherwise the newest run is taken.
    """
    for path in (golden, actual):
        if not path.exists():
            raise InputError(t("{} does not exist. Check its name.", path))
    dump_files = files.dump_files(actual)
    dump_files, warnings = (dump_files, []) if one_run else files.newest_run(actual, dump_files)
    if _are_swapped(golden, actual):
        warnings.append(t("{} holds goldens, and {} holds dumps. Name the goldens first.", actual, golden))
    golden_files = files.golden_files(golden)
    if not golden_files:
        golden_files, more = files.newest_run(golden, files.dump_files(golden))
        warnings += more
        if {file.resolve() for file in golden_files} & {file.resolve() for file in dump_files}:
            why = t("{} holds no golden_<checkpoint> file, only the dumps themselves. Name the goldens.", golden)
            raise InputError(why)
    way = t("If no checkpoint shows it, save the output of every iteration as one.")
    briefs = [Path(*brief.parts[-2:]) for brief in files.failed_output_checks(dump_files)]
    failures = [(t("PyPTO's own check of the kernel's output failed, in {}.", brief), way) for brief in briefs]
    result = judge(*files.read_sides(golden_files, dump_files), tolerances, warnings=warnings, failures=failures)
    return replace(result, ignored=files.other_tensor_files(golden_files)[:20])
