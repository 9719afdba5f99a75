"""Finds the recordings under a path: which files belong together, and which only repeat others."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from passgate.errors import InputError
from passgate.language import phrase, t

_STAMP = re.compile(r"_\d{14,}")
_SLICE = re.compile(r"_slice_(\d+)")
_DATABASE = (".db", ".sqlite")
_EXPORT_TEXT = phrase(
    "Export it as text: export_type=ExportType.Text in torch_npu's experimental config, "
    "or `msprof --export=on --type=text --output=PROF_DIR`."
)


@dataclass(frozen=True)
class Recording:
    label: str
    files: list[Path]
    """Slices of one export, in order."""
    rank: int | None
    missing_slices: list[int]


def tables(folder: Path, stem: str) -> list[Path]:
    """The newest export of each table in the folder whose name starts with `stem`."""
    found = [file for file in folder.iterdir() if _is_table(file, stem)]
    ordered = sorted(found, key=lambda file: (_STAMP.findall(file.name), file.suffix.lower() == ".csv"))
    return sorted({_undated(file): file for file in ordered}.values())


def originals(folder: Path, stem: str) -> list[Path]:
    """As `tables`, without copies such as `api_statistic (1).csv`. A copy counts only if nothing else is there."""
    found = tables(folder, stem)
    return [file for file in found if re.fullmatch(rf"{stem}[a-z]*(_\d+)*\.csv", _export(file))] or found[:1]


def locate(path: Path) -> tuple[list[Recording], list[Path]]:
    """The whole-program recordings, or else msOpProf's OpBasicInfo files."""
    if not path.exists():
        raise InputError(t("{} does not exist. Give a profiler's output folder, or a CSV file from it.", path))
    try:
        return _in_folder(path) if path.is_dir() else _from_file(path)
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. Check its permissions.", path, error)) from error


def _is_table(file: Path, stem: str) -> bool:
    name = file.name.lower()
    return name.startswith(stem) and name.endswith((".csv", ".csv.gz")) and file.is_file()


def _undated(file: Path) -> str:
    return _STAMP.sub("", file.name.lower().removesuffix(".gz"))


def _export(file: Path) -> str:
    return _SLICE.sub("", _undated(file))


def _slice(file: Path) -> int:
    return int(found[1]) if (found := _SLICE.search(file.name.lower())) else -1


def _from_file(path: Path) -> tuple[list[Recording], list[Path]]:
    if path.suffix.lower() in _DATABASE:
        raise InputError(t("{} is a database export, which passgate does not read. {}", path, t(_EXPORT_TEXT)))
    if _is_table(path, "opbasicinfo"):
        return [], [path]
    if _is_table(path, "pipeutilization") and (basics := originals(path.parent, "opbasicinfo")):
        return [], basics
    files = [path]
    if _slice(path) >= 0:
        others = (file for file in tables(path.parent, "") if _export(file) == _export(path))
        files += [file for file in others if _slice(file) not in (-1, _slice(path))]
    return [_recording(path.name, files)], []


def _in_folder(path: Path) -> tuple[list[Recording], list[Path]]:
    everything = sorted(path.rglob("*"))

    def named(stem: str, choose: Callable[[Path, str], list[Path]] = tables) -> list[Path]:
        folders = dict.fromkeys(file.parent for file in everything if _is_table(file, stem))
        return [file for folder in folders for file in choose(folder, stem)]

    details = named("kernel_details")
    # torch_npu keeps msprof's export of the same tasks beside its own.
    runs = {file.parent.parent for file in details if file.parent.name.upper() == "ASCEND_PROFILER_OUTPUT"}
    beside = {file.parent for file in details}
    summaries = [file for file in named("op_summary") if runs.isdisjoint(file.parents) and file.parent not in beside]
    exports = defaultdict(list)
    for file in details + summaries:
        exports[file.parent, _export(file)].append(file)
    recordings = [_recording(files[0].relative_to(path).as_posix(), files) for files in exports.values()]
    basics = [] if recordings else named("opbasicinfo", originals)
    if not recordings and not basics:
        raise _nothing_in(path, everything)
    return recordings, basics


def _recording(label: str, files: list[Path]) -> Recording:
    slices = {_slice(file): file for file in files}
    if len(slices) > 1:
        slices.pop(-1, None)
    missing = [number for number in range(min(max(slices), 10_000)) if number not in slices]
    ranks = {int(found[1]) for file in infos(files[0]) if (found := re.search(r"_(\d+)$", file.stem))}
    return Recording(label, [slices[key] for key in sorted(slices)], ranks.pop() if len(ranks) == 1 else None, missing)


def infos(table: Path) -> list[Path]:
    """torch_npu's profiler_info files for this table."""
    folder = table.absolute().parent
    above = [folder.parent] if folder.name.upper() == "ASCEND_PROFILER_OUTPUT" else []
    return sorted(file for each in (folder, *above) for file in each.glob("profiler_info*.json"))


def _nothing_in(path: Path, files: list[Path]) -> InputError:
    if database := next((file for file in files if file.suffix.lower() in _DATABASE), None):
        return InputError(t("{} holds only a database export ({}). {}", path, database.name, t(_EXPORT_TEXT)))
    if any(file.name.startswith("PROF_") for file in (path, *files)):
        way_on = t("If it is raw data, run `msprof --export=on --output=PROF_DIR`; if not, no task ran on the device.")
    else:
        way_on = t("Give the output folder of msprof, torch_npu.profiler or msOpProf, or the CSV file itself.")
    return InputError(t("{} holds no kernel_details.csv, op_summary CSV or OpBasicInfo.csv. {}", path, way_on))
