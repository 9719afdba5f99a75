"""The outside tools that the benchmarks run beside or on. Each is set up once, in a folder of its own in the cache."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DVC_NO_ANALYTICS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
_TORCH = "torch==2.13.0"
_PACKAGES = {
    "dvc": ["dvc==3.67.1"],
    "msprobe": [_TORCH, "mindstudio-probe==26.2.0"],
    "models": [_TORCH, "mindstudio-probe==26.2.0", "transformers==5.27.1"],
    "export": [_TORCH, "transformers==5.27.1", "onnx==1.24.0"],
    "onnx-tool": ["onnx-tool==1.0.1"],
    "pypto": [_TORCH, "pypto==0.2.0", "sympy", "numpy"],
    "hub": ["huggingface-hub"],
}
_MINILM = (
    "import huggingface_hub as hub; hub.hf_hub_download('Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx', local_dir='.')"
)
_SPIRV_VERSION = "2023.1"
_SPIRV_NEEDS = [
    "spirv-headers",
    "spirv-tools",
    "glslang-tools",
    "libgtest-dev",
    "libgmock-dev",
    "ninja-build",
    "dpkg-dev",
]


class SetupError(Exception):
    """A peer could not be set up."""


def _run(folder: Path, *command: str | Path) -> None:
    env = os.environ | NO_TELEMETRY | {"PYTHONPATH": ""}  # or pip takes passgate for a package of the peer's
    if code := subprocess.run(command, cwd=folder, env=env, stdout=sys.stderr).returncode:
        raise SetupError(f"`{' '.join(map(str, command))}` exited with {code}. Its output is above.")


class Peers:
    def __init__(self, cache: Path) -> None:
        self._cache = cache.resolve() / "peers"

    def _once(self, name: str, recipe: str, make: Callable[[Path], None]) -> Path:
        folder = self._cache / name
        stamp = folder / "made-from"
        if not stamp.exists() or stamp.read_text() != recipe:
            print(f"Setting up {name} in {folder}", file=sys.stderr, flush=True)
            folder.mkdir(parents=True, exist_ok=True)
            make(folder)
            stamp.write_text(recipe)  # last, so that an interrupted set-up is taken up again
        return folder

    def program(self, peer: str, name: str = "python") -> str:
        def make(folder: Path) -> None:
            _run(folder, sys.executable, "-m", "venv", folder)
            _run(folder, folder / "bin" / "python", "-m", "pip", "install", "--quiet", *_PACKAGES[peer])

        return str(self._once(peer, " ".join(_PACKAGES[peer]), make) / "bin" / name)

    def folder(self, name: str) -> str:
        """For what a benchmark makes with a peer, and takes up again."""
        return str(self._cache / name)

    def minilm(self) -> str:
        folder = self._once("minilm", _MINILM, lambda folder: _run(folder, self.program("hub"), "-c", _MINILM))
        return str(folder / "onnx" / "model.onnx")

    def spirv_source(self) -> str:
        if not shutil.which("apt-get"):
            raise SetupError("SPIRV-Tools is taken from Debian 12's packages, and this system has no apt-get.")
        _need_packages(_SPIRV_NEEDS)
        source = self._once("spirv-tools", _SPIRV_VERSION, _fetch_spirv_source) / f"spirv-tools-{_SPIRV_VERSION}"
        if not source.is_dir():
            raise SetupError(
                f"This system's spirv-tools is not {_SPIRV_VERSION}, which the patch is for. Use Debian 12."
            )
        return str(source)


def _need_packages(names: list[str]) -> None:
    def installed(name: str) -> bool:
        return (
            subprocess.run(["dpkg-query", "-Wf${db:Status-Status}", name], capture_output=True).stdout == b"installed"
        )

    if missing := [name for name in names if not installed(name)]:
        command = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing]
        if os.geteuid():
            raise SetupError(f"System packages are missing. Install them with: sudo {' '.join(command)}")
        _run(Path.cwd(), *command)


def _fetch_spirv_source(folder: Path) -> None:
    """From the system's own mirrors, through lists of its own, since apt's sources seldom have a deb-src line."""
    parts, lists = folder / "sources", folder / "lists"
    parts.mkdir(exist_ok=True)
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    apt = Path("/etc/apt")
    for file in (*apt.glob("sources.list"), *apt.glob("sources.list.d/debian.*")):
        (parts / file.name).write_text(re.sub(r"(?m)^(Types: *)?deb(?= |$)", r"\1deb-src", file.read_text()))
    places = {"Etc::SourceList": os.devnull, "Etc::SourceParts": parts, "State::Lists": lists, "Cache": folder}
    command = ["apt-get", "-qq", *(f"-oDir::{key}={path}" for key, path in places.items())]
    _run(folder, *command, "update")
    _run(folder, *command, "source", "spirv-tools")
