"""Runs one command for passgate, and kills all that it started if passgate dies first.

    python -I -S _watchdog.py LIFELINE_FD REPORT_FD MARK COMMAND...

The command's environment comes down the lifeline, since variables such as LD_PRELOAD must not act on the watchdog.

It is a process of its own because nothing can act on its own SIGKILL. It is a small one because Linux counts a
parent's memory in its child's peak. It starts once per command, so it imports only built-in modules.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import marshal
import os
import sys
import time


def sweep(mark: str) -> None:
    """Kill every process that has the mark in its environment: those that left their process group still do."""
    wanted = f"{mark}=".encode()
    for _ in range(200):
        found = False
        for name in os.listdir("/proc"):  # noqa: PTH208
            if name.isdigit() and int(name) != os.getpid():
                try:
                    with open(f"/proc/{name}/environ", "rb") as file:  # noqa: PTH123
                        if wanted in file.read():
                            os.kill(int(name), _signal.SIGKILL)
                            found = True
                except OSError:
                    pass
        if not found:
            return
        time.sleep(0.01)


def _kill_group(pid: int) -> None:
    try:  # noqa: SIM105
        os.killpg(pid, _signal.SIGKILL)
    except OSError:
        pass


def _main(lifeline: int, report: int, mark: str, command: list[str]) -> None:
    os.set_inheritable(lifeline, False)
    os.set_inheritable(report, False)
    # A shell's background job ignores SIGINT, Python ignores SIGPIPE, and children would inherit both.
    defaults = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGQUIT, _signal.SIGPIPE, _signal.SIGXFSZ)
    with os.fdopen(lifeline, "rb", closefd=False) as pipe:
        env = marshal.load(pipe)
    os.environ["PATH"] = env.get("PATH", os.defpath)
    began = time.monotonic()
    try:
        pid = os.posix_spawnp(command[0], command, {**env, mark: "1"}, setsid=True, setsigdef=defaults)
    except OSError as error:
        os.write(report, f"error {error.errno}\n".encode())
        return

    def watch() -> None:
        os.read(lifeline, 1)
        _kill_group(pid)

    _thread.start_new_thread(watch, ())
    try:
        os.write(report, f"started {pid}\n".encode())
        _, status, usage = os.wait4(pid, 0)
        figures = time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
        os.write(report, f"ended {os.waitstatus_to_exitcode(status)} {' '.join(map(str, figures))}\n".encode())
        os.read(lifeline, 1)  # the rest of the group may be owed its grace period; passgate says when it is over
    except BrokenPipeError:
        pass
    finally:
        _kill_group(pid)
        sweep(mark)


if __name__ == "__main__":
    _main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4:])
