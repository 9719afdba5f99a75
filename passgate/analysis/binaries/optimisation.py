"""Whether a build is optimised. No line of a compiler's log says so, so the build itself is asked."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from passgate.analysis.binaries.elf import optimises, recorded_flags


def optimisation(binaries: Sequence[Path], build_dir: Path) -> tuple[bool | None, str]:
    """Yes, no or unknown, and for a no the reason."""
    if flags := recorded_flags(binaries):
        if any(map(optimises, flags)):
            return True, ""
        return False, "Its debug information shows that it was compiled without -O."
    commands = build_dir / "compile_commands.json"
    if commands.is_file():
        lines = re.findall(r'"command":\s*"(.*)"', commands.read_text("utf-8", "replace"))
        if lines:
            return (True, "") if any(map(optimises, lines)) else (False, f"No command in {commands} has -O.")
    cache = build_dir / "CMakeCache.txt"
    if cache.is_file() and re.search(r"^CMAKE_BUILD_TYPE:\w+=Debug$", cache.read_text("utf-8", "replace"), re.I | re.M):
        return False, f"{cache} has the build type Debug."
    return None, ""
