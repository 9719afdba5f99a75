"""How much more memory a workload may take on this machine."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GROUPS = Path("/sys/fs/cgroup")


def available_bytes() -> float:
    """The least that the machine and this process's control groups allow. Infinite if none of them says."""
    return min(_allowances(), default=math.inf)


def _allowances() -> Iterator[int]:
    with suppress(OSError):
        yield from (1024 * kb for kb in _figures(Path("/proc/meminfo"), "MemAvailable:"))
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            for group in (Path(name.lstrip("/")), *Path(name.lstrip("/")).parents):
                if not controllers:
                    yield from _left(_GROUPS / group, "memory.max", "memory.current", "(?:in)?active_file")
                elif "memory" in controllers.split(","):
                    files = "memory.limit_in_bytes", "memory.usage_in_bytes"
                    yield from _left(_GROUPS / "memory" / group, *files, "total_(?:in)?active_file")


def _left(group: Path, limit: str, used: str, cache: str) -> Iterator[int]:
    with suppress(OSError, ValueError):  # no such group, or a limit of "max"
        free = int((group / limit).read_text()) - int((group / used).read_text())
        yield free + sum(_figures(group / "memory.stat", cache))


def _figures(file: Path, label: str) -> list[int]:
    return [int(figure) for figure in re.findall(rf"(?m)^{label}\s+(\d+)", file.read_text())]
