"""Runs one command for passgate, and kills all that it started if passgate dies first.

    python -I -S _watchdog.py LIFELINE_FD REPORT_FD MARK IS_MEASURED COMMAND...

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


def _read(path: str) -> list[int]:
    """The numbers in a file of /proc, whose process may have gone."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return list(map(int, file.read().split()))
    except OSError:
        return []


def _see_threads(pid: int, threads: dict[str, list[int]]) -> None:
    """Note for how many nanoseconds each thread of a process and its children has run, and has waited for a core."""
    todo = [pid]
    while todo:
        tasks = f"/proc/{todo.pop()}/task"
        try:
            names = os.listdir(tasks)  # noqa: PTH208
        except OSError:
            continue
        for name in names:
            threads[name] = max(threads.get(name, []), _read(f"{tasks}/{name}/schedstat")[:2])
            todo += _read(f"{tasks}/{name}/children")


def _wait_measuring(pid: int, began: float) -> tuple[float, list[float]]:
    """The wall time; and for how long the busiest thread ran, waited for a core, and was blocked or did not exist.

    The kernel forgets a thread that has ended, so all but the command's first are looked at while they run.
    """
    threads: dict[str, list[int]] = {}

    def look() -> None:
        while True:
            time.sleep(max(0.02, (time.monotonic() - began) / 200))
            _see_threads(pid, threads)

    _thread.start_new_thread(look, ())
    before = sum(_read("/proc/self/schedstat")[1:2])
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    wall = time.monotonic() - began
    woke_late = sum(_read("/proc/self/schedstat")[1:2]) - before
    _see_threads(pid, threads)
    busiest = max(threads.copy().values(), default=[])
    if not any(busiest):  # this kernel keeps no such account
        return wall, []
    return wall, [each / 1e9 for each in (*busiest, max(0, 1e9 * wall - sum(busiest) - woke_late))]


def _main(lifeline: int, report: int, mark: str, is_measured: bool, command: list[str]) -> None:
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
        wall, busiest = _wait_measuring(pid, began) if is_measured else (0, [])
        _, status, usage = os.wait4(pid, 0)
        figures = wall or time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, *busiest
        os.write(report, f"ended {os.waitstatus_to_exitcode(status)} {' '.join(map(str, figures))}\n".encode())
        os.read(lifeline, 1)  # the rest of the group may be owed its grace period; passgate says when it is over
    except BrokenPipeError:
        pass
    finally:
        _kill_group(pid)
        sweep(mark)


if __name__ == "__main__":
    _main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4] == "1", sys.argv[5:])
