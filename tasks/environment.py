"""Record the machine, the tools and the commit that the run begins on."""

from __future__ import annotations

import os
import platform
import re
import shutil
from pathlib import Path
from typing import Any

from passgate import __version__
from passgate.language import t
from passgate.task import Context, Fact, tail

FACTS = {
    "passgate": Fact("text", "The version of passgate."),
    "system": Fact("text", "The operating system."),
    "kernel": Fact("text", "The kernel's release."),
    "cpu": Fact("text", "The processor."),
    "cores": Fact("int", "How many cores may be used."),
    "memory_bytes": Fact("int", "The machine's memory."),
    "governor": Fact("text", "The CPU's frequency governor.", nullable=True),
    "load": Fact("float", "The load average."),
    "tools": Fact.of(dict[str, str], "Each tool's version."),
    "commit": Fact("text", "HEAD.", nullable=True),
}

_GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")


def run(context: Context) -> dict[str, Any]:
    model = re.search(r"^(?:model name|Hardware)\s*: (.+)$", Path("/proc/cpuinfo").read_text(errors="replace"), re.M)
    facts = {
        "passgate": __version__,
        "system": _system(),
        "kernel": platform.release(),
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "governor": _GOVERNOR.read_text().strip() if _GOVERNOR.exists() else None,
        "load": round(os.getloadavg()[0], 2),
        "tools": {name: _version(context, name) for name in (*context.params["tools"], "perf") if shutil.which(name)},
        "commit": context.repository.head() if context.step_run.source else None,
    }
    context.summary = t("{} cores of {}, load {}", facts["cores"], facts["cpu"], facts["load"])
    return facts


def _system() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:  # a minimal container has no os-release
        return platform.system()


def _version(context: Context, name: str) -> str:
    log = context.out / f"version-{Path(name).name}.txt"
    context.execute([name, "--version"], log=log, limit=20)
    return next((line.strip() for line in tail(log, 100).splitlines() if re.search(r"\d\.\d", line)), t("unknown"))
