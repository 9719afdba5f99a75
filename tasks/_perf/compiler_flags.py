"""Release and Debug for a build that knows neither. `make CFLAGS=...` would drop the Makefile's own -D and -I."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

_COMPILER = re.compile(r"(?:[\w.]+-)*(?:cc|c\+\+|gcc|g\+\+|clang|clang\+\+|c89|c99)(?:-[\d.]+)?")
# Before the build's own flags, and after them. The last -O decides, so Release keeps the level that the build gives.
_FLAGS = {"Release": ("-O2", "-g"), "Debug": ("", "-g -O0 -fno-omit-frame-pointer -Wno-error")}  # not a message
_SCRIPT = (  # not a message
    """#!/bin/sh
PATH={path}
case " $* " in *" -E "* | "  " | " -v ") exec {name} "$@" ;; esac
for word; do
    shift
    case $word in -s | -Wl,-s | -Wl,--strip-all) ;; *) set -- "$@" "$word" ;; esac
done
exec {name} {before} "$@" {after}
"""
)


def with_flags(build_type: str, build_dir: Path, source: Path, env: Mapping[str, str]) -> str:
    """A PATH on which the compilers add that type's flags, and nothing is stripped."""
    path, folder = env.get("PATH", os.defpath), build_dir.with_suffix(".compilers")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    before, after = _FLAGS[build_type]
    # Hot lines then name the user's files, and not those of a copy.
    after += " " + shlex.quote(f"-fdebug-prefix-map={build_dir}={source}")
    names = {file.name for each in path.split(os.pathsep) for file in Path(each).glob("*[cg]*")}
    scripts = {
        name: _SCRIPT.format(path=shlex.quote(path), name=name, before=before, after=after)
        for name in filter(_COMPILER.fullmatch, names)
    }
    for name, script in (scripts | {"strip": "#!/bin/sh\n"}).items():
        (folder / name).write_bytes(os.fsencode(script))
        (folder / name).chmod(0o755)
    return os.pathsep.join([str(folder), path])
