"""Whether a build is optimised. No line of a compiler's log says so, so the build itself is asked."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from passgate.analysis.binaries.elf import Unit, compiled_units, optimises
from passgate.language import t

_TEST = re.compile(r"(?<![a-z])(?:unit)?tests?(?![a-z])", re.IGNORECASE)


def optimisation(binaries: Sequence[Path], build_dir: Path, root: Path | None = None) -> tuple[bool | None, str]:
    """Yes, no or unknown, and for a no the reason.

    Half or more of the units must have -O. Those of the source under `root` speak first, since a dependency keeps
    its own flags whatever the build type.
    """
    commands = build_dir / "compile_commands.json"
    accounts = {t("Its debug information"): compiled_units(binaries), str(commands): _commands(commands)}
    own = [(name, [u for u in units if root and _is_own(u, root, build_dir)]) for name, units in accounts.items()]
    for name, units in [*own, *accounts.items()]:
        if units:
            plain = [unit for unit in units if not optimises(unit.flags)]
            if 2 * len(plain) <= len(units):
                return True, ""
            figures = name, len(plain), len(units), plain[0].file.name
            return False, t("{} shows {} of {} source files compiled without -O, such as {}.", *figures)
    cache = build_dir / "CMakeCache.txt"
    if cache.is_file() and re.search(r"^CMAKE_BUILD_TYPE:\w+=Debug$", cache.read_text("utf-8", "replace"), re.I | re.M):
        return False, t("{} has the build type Debug.", cache)
    return None, ""


def _commands(path: Path) -> list[Unit]:
    try:
        return [
            Unit(Path(entry["directory"], entry["file"]), entry.get("command") or " ".join(entry["arguments"]))
            for entry in json.loads(path.read_text("utf-8", "replace"))
        ]
    except (OSError, ValueError, KeyError, TypeError):  # absent or torn, so it says nothing
        return []


def _is_own(unit: Unit, root: Path, build_dir: Path) -> bool:
    """Tests are often built without -O to save time, and what lies in the build folder was fetched or generated."""
    file, root, build_dir = (Path(os.path.realpath(path)) for path in (root / unit.file, root, build_dir))
    if not file.is_relative_to(root) or (build_dir != root and file.is_relative_to(build_dir)):
        return False
    return not _TEST.search(str(file.relative_to(root)))
