"""Made-up logs in PyPTO's wording."""

from datetime import datetime, timedelta

PIPELINE = ("RemoveRedundantReshape", "ExpandFunction", "SplitReshape", "AssignMemoryType", "CodegenPreproc")
NOON = datetime(2026, 3, 4, 12)


def messages(functions=None, *, passes=PIPELINE, us=None, version="r0.2.0", queue=True, program=""):
    """The lines of one compile, without their prefixes. `us(pass, function)` gives a time."""
    functions = functions or {"f": 1000}
    old = version.startswith("r0.1")
    queue = queue and not old
    lines = [f"Stashed function queue size:{n}, push function: {f} ." for n, f in enumerate(functions, 1) if queue]
    for function, ops in functions.items():
        for index, name in enumerate(passes):
            lines.append(f"{'[PassManager] ' if old else ''}Apply pass <{name}> on function: {function}.")
            if name == "ExpandFunction" and version != "r0.1.0":
                named = f"[{function}]" if version == "HEAD" else ""
                lines.append(f"Function{named} operation size is: {ops} after expansion.")
            took = us(name, function) if us else 100 * (index + 1)
            article = "" if old else "The "
            lines.append(f"{article}Runtime of pass {name} for program {program} function {function} is {took} us.")
        if queue:
            lines.append("Stashed function idx:0 finish compile. ")
    return lines


def prefixed(lines, *, tid=7, start=NOON, version="r0.2.0"):
    def prefix(index):
        when = (start + timedelta(milliseconds=index)).isoformat(" ", "milliseconds")
        return f"{when} I | " if version.startswith("r0.1") else f"[INFO ] PYPTO({tid}):{when} [a.cpp:1][PASS]:[A.B]:"

    return [f"{prefix(index)}{line}\n" for index, line in enumerate(lines)]


def write(folder, lines, *, pid=5, number=0, dash="_"):
    """Save prefixed lines as a process's file of that number."""
    path = folder / "debug" / "plog" / f"pypto-log-{pid}{dash}{20260304120000000 + number}.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def log(folder, functions=None, **options):
    return write(folder, prefixed(messages(functions, **options)))


def inserted(lines, after, *extra):
    at = next(index for index, line in enumerate(lines) if after in line) + 1
    return [*lines[:at], *extra, *lines[at:]]
