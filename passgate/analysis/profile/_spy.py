"""Runs a command with py-spy as its ancestor: `_spy.py OUTPUT PY-SPY... -- COMMAND...`. It ends as the command did.

`py-spy record -- COMMAND` would not do. It exits with 0 whatever the command did, and prints on the command's output.
It also gives up on a process that is not Python within a tenth of a second, such as pyenv's script that starts one.
So there are three processes: this one, its child that becomes py-spy once Python has started, and that one's child,
which waits for the command. Only an ancestor may read a process without privilege.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path


def _descendants(pid: int) -> list[int]:
    with suppress(OSError):
        children = [
            int(each) for file in Path(f"/proc/{pid}/task").glob("*/children") for each in file.read_text().split()
        ]
        return [each for child in children for each in (child, *_descendants(child))]
    return []


def _is_python(pid: int, waiter: int) -> bool:
    with suppress(OSError):
        process = Path(f"/proc/{pid}")
        if (process / "cmdline").read_bytes() != Path(f"/proc/{waiter}/cmdline").read_bytes():  # not before its exec
            return "python" in (process / "exe").readlink().name or b"/libpython" in (process / "maps").read_bytes()
    return False


def _wait_for(command: list[str], report: int) -> None:
    # Python may have added LC_CTYPE to its own copy.
    env = dict(each.split(b"=", 1) for each in Path("/proc/self/environ").read_bytes().split(b"\0") if b"=" in each[1:])
    try:
        pid = os.posix_spawnp(command[0], command, env, setsigdef=(signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        return
    _, status, usage = os.wait4(pid, 0)
    os.write(report, f"{os.waitstatus_to_exitcode(status)} {usage.ru_utime + usage.ru_stime}".encode())


def _become(profiler: list[str], waiter: int, log: str) -> None:
    can_look = Path(f"/proc/{waiter}/task/{waiter}/children").exists()
    while can_look and not any(_is_python(pid, waiter) for pid in _descendants(waiter)):
        if os.waitpid(waiter, os.WNOHANG)[0]:
            return
        time.sleep(0.01)
    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    os.dup2(file, 1)
    os.dup2(file, 2)
    os.execv(profiler[0], [*profiler, "--pid", str(waiter)])


def _main(output: str, *words: str) -> None:
    at = words.index("--")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it stops the command, and the samples are still to be written
    reading, report = os.pipe()
    if not os.fork():
        if waiter := os.fork():
            _become(list(words[:at]), waiter, f"{output}.log")
        else:
            _wait_for(list(words[at + 1 :]), report)
        os._exit(0)
    os.close(report)
    code, seconds = os.read(reading, 100).decode().split() or ("127", "0")
    os.wait()
    Path(f"{output}.cpu").write_text(seconds)
    if (status := int(code)) < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


if __name__ == "__main__":
    _main(*sys.argv[1:])
