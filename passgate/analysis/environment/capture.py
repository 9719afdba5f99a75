"""Records what a run depends on besides its source, as one flat table of text."""

from __future__ import annotations

import contextlib
import json
import platform
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from passgate.analysis.environment._ascend import ascend_versions
from passgate.analysis.environment.variables import recorded_variables
from passgate.errors import InputError
from passgate.language import sentences, t

# Runs in the user's Python. It reads metadata only: importing torch_npu takes long, and claims a device.
_LIST_PACKAGES = """  # not a message
import sys
sys.path[:] = filter(None, sys.path)
import json, platform
try:
    from importlib.metadata import distributions
    found = [(each.metadata.get("Name"), each.metadata.get("Version")) for each in distributions()]
except ImportError:
    import pkg_resources
    found = [(each.project_name, each.version) for each in pkg_resources.working_set]
print()
print("packages:" + json.dumps([platform.python_version(), found]))
"""


def capture(env: Mapping[str, str], python: str | None, root: Path = Path("/")) -> dict[str, str]:
    """Keys begin with system, cann, driver, firmware, operators, python, package or env. What is absent has none."""
    found = _system() | ascend_versions(env, root) | (_packages(python, env) if python else {})
    found |= {f"env.{name}": value for name, value in recorded_variables(env).items()}
    return dict(sorted(found.items()))


def write_environment(environment: Mapping[str, str], path: Path) -> None:
    path.write_text(json.dumps(dict(environment), indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _system() -> dict[str, str]:
    found = {"kernel": platform.release(), "machine": platform.machine(), "libc": " ".join(platform.libc_ver())}
    with contextlib.suppress(OSError):
        found["os"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    with contextlib.suppress(OSError):
        if cpu := re.search(r"^(?:model name|CPU part)\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            found["cpu"] = cpu[1]
    return {f"system.{key}": value for key, value in found.items() if value.strip()}


def _packages(python: str, env: Mapping[str, str]) -> dict[str, str]:
    # A preloaded sanitizer would fail the interpreter for its own leaks.
    quiet = {name: value for name, value in env.items() if name != "LD_PRELOAD"}

    def refusal(why: str) -> InputError:
        return InputError(sentences([why, t("Name the Python that runs your model.")]))

    try:
        argv = [python, "-c", _LIST_PACKAGES]
        done = subprocess.run(argv, env=quiet, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    except OSError as error:
        raise refusal(t("{} cannot be run: {}.", python, error.strerror)) from None
    except subprocess.TimeoutExpired:
        raise refusal(t("{} did not list its packages in 120 s.", python)) from None
    if not (answer := re.search(rb"^packages:(.+)", done.stdout, re.M)):
        raise refusal(t("{} did not list its packages (exit code {}).", python, done.returncode))
    version, packages = json.loads(answer[1])
    # Of two copies, the first on the path is the one that gets imported.
    named = {re.sub(r"[-_.]+", "-", name).lower(): str(number) for name, number in reversed(packages) if name}
    return {"python.version": version} | {f"package.{name}": number for name, number in named.items()}
