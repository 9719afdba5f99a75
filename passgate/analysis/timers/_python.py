"""Runs inside the workload's Python, 3.8 or later, and times some functions there. No file is changed.

A module that holds such a function is compiled again as it is imported, with the function's body as

    if __passgate_inside__:
        BODY
    else:
        with __passgate__:
            BODY

So the function stays the same object for decorators and registries, gets no further frame, and a nested call costs a
few nanoseconds. Only built-in modules are imported: a compiler may have an `ast.py` or a `token.py` of its own.
"""

# ruff: noqa: PTH100, PTH112, PTH113, PTH119, PTH120, PTH122, PTH123
from __future__ import annotations

import _ast
import _thread
import atexit
import builtins
import mmap
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator
    from types import CodeType, FrameType
    from typing import Any

WALL, CPU, CALLS, NESTED, SINCE, WITHIN_PS, CALL_PS, NESTED_PS, FLAGS = range(9)  # as in records.py
_WINDOW_NS = 100_000  # as in _native.c
_FUNCTIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, _ast.ClassDef, _ast.Lambda)
_BODY = "if __passgate_inside__: pass\nelse:\n with __passgate__: pass"
_STANDARD = os.path.dirname(os.__file__) + os.sep
_BUILTINS = vars(builtins)
# A workload may replace these, to make its output reproducible.
_now, _cpu_time, _times, _threads = time.monotonic_ns, time.process_time_ns, os.times, _thread._count


class Timer:
    """Counts the time during which at least one thread is inside."""

    def __init__(self, folder: str) -> None:
        self.folder, self.record = folder, memoryview(bytearray(8 * (FLAGS + 1))).cast("q")
        self.lock = _thread.RLock()
        self.depth = self.last = self.read_at = self.cpu_at = self.assumed = 0

    def __enter__(self) -> None:
        with self.lock:
            self.depth += 1
            if self.depth > 1:
                self.record[NESTED] += 1
            else:
                self.record[CALLS] += 1
                # Another thread could still be inside when this one leaves, so then every call must be seen.
                _BUILTINS["__passgate_inside__"] = not _threads()
                self.cross(False)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            if self.depth == 1:
                self.cross(True)
            if self.depth <= 1:  # 0 after a fork inside the function: the parent counts that call
                self.depth = _BUILTINS["__passgate_inside__"] = False
            else:
                self.depth -= 1

    def cross(self, was_inside: bool) -> None:
        now, record = _now(), self.record
        wall = cpu = now - self.last
        if now - self.read_at < _WINDOW_NS:
            self.assumed += wall
            self.last = now
        else:
            total = _cpu_time() + round(1e9 * sum(_times()[2:4]))
            cpu, self.cpu_at, self.assumed = max(0, total - self.cpu_at - self.assumed), total, 0
            self.last = self.read_at = _now()
        if was_inside:
            record[WALL] += wall
            record[CPU] += cpu
        record[SINCE] = 0 if was_inside else self.last

    def start(self) -> None:
        """Learn what the timer itself costs. The least of a few tries is free of interruptions."""

        def ps_of_one() -> int:
            began = _now()
            for _ in range(40):
                with self:
                    pass
            return 25 * (_now() - began)

        tries = []
        for _ in range(5):
            self.record[WALL] = 0
            outer, within = ps_of_one(), 25 * self.record[WALL]
            with self:
                tries.append((within, outer, ps_of_one()))
        for index in range(3):
            self.record[WITHIN_PS + index] = min(each[index] for each in tries)
        self.open_record()
        os.register_at_fork(after_in_child=self.open_record)
        atexit.register(self.finish)
        real_exit = os._exit

        def _exit(status: int) -> Any:
            self.finish()
            real_exit(status)

        vars(os)["_exit"] = _exit

    def open_record(self) -> None:
        first = bytes(8 * WITHIN_PS) + bytes(self.record[WITHIN_PS:])
        with open(f"{self.folder}/python.{os.getpid()}.{_now()}", "w+b", buffering=0) as file:
            file.write(first)
            self.record = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.lock, self.depth, self.read_at = _thread.RLock(), 0, 0

    def finish(self) -> None:
        with self.lock:
            if self.depth:
                self.cross(True)
            self.record = memoryview(bytearray(self.record)).cast("q")

    def generator(self, function: Any) -> Any:
        """A generator is timed while it runs, and not while its caller works on what it has yielded."""

        def timed(*args: Any, **named: Any) -> Any:
            inner = function(*args, **named)
            return (yield from inner if _BUILTINS["__passgate_inside__"] else _Steps(self, inner))

        return _like(timed, function)

    def coroutine(self, function: Any) -> Any:
        async def timed(*args: Any, **named: Any) -> Any:
            return await _Steps(self, function(*args, **named))

        return _like(timed, function)


class _Steps:
    def __init__(self, timer: Timer, inner: Any) -> None:
        self.timer, self.inner = timer, inner

    def __iter__(self) -> Any:
        return self

    def __await__(self) -> Generator[Any]:
        return self

    def send(self, value: object = None) -> Any:
        with self.timer:
            return self.inner.send(value)

    __next__ = send

    def throw(self, *error: object) -> Any:
        with self.timer:
            return self.inner.throw(*error)

    def close(self) -> None:
        with self.timer:
            self.inner.close()


def _like(wrapper: Any, function: Any) -> Any:
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(wrapper, name, getattr(function, name))
    # From 3.14, reading the annotations would evaluate them.
    lazily = "__annotate__" if hasattr(function, "__annotate__") else "__annotations__"
    setattr(wrapper, lazily, getattr(function, lazily))
    wrapper.__wrapped__ = function
    return wrapper


def _within(node: Any) -> Iterator[Any]:
    """The nodes of one scope. The scopes inside it are given, and not entered."""
    waiting = list(node.body)
    while waiting:
        yield (node := waiting.pop())
        for name in () if isinstance(node, _SCOPES) else node._fields:
            value = getattr(node, name, None)
            waiting += [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, _ast.AST)]


def _parsed(text: str | bytes, path: str = "", line: int = 0) -> Any:
    tree = compile(text, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    for node in _within(tree) if line else ():
        node.lineno = node.end_lineno = line
        node.col_offset = node.end_col_offset = 0
    return tree


def _add_timer(function: Any) -> bool:
    nodes, is_async = list(_within(function)), isinstance(function, _ast.AsyncFunctionDef)
    yields = any(isinstance(node, (_ast.Yield, _ast.YieldFrom)) for node in nodes)
    if yields or is_async:
        if not (yields and is_async):
            name = "__passgate__.generator" if yields else "__passgate__.coroutine"
            function.decorator_list.append(_parsed(name, line=function.lineno).body[0].value)
        return not (yields and is_async)
    first = function.body[0]
    has_text = isinstance(first, _ast.Expr) and isinstance(getattr(first.value, "value", None), str)
    head, body = function.body[:has_text], function.body[has_text:]
    # A declaration must come before every use of its name, so it cannot stand in both copies of the body.
    for holder in (function, *(node for node in nodes if not isinstance(node, _SCOPES))):
        fields = [body] if holder is function else [getattr(holder, name, None) for name in holder._fields]
        for statements in (field for field in fields if isinstance(field, list)):
            for index, each in enumerate(statements):
                if isinstance(each, (_ast.Global, _ast.Nonlocal)):
                    head.append(each)
                    statements[index] = _parsed("pass", line=each.lineno).body[0]
    choice = _parsed(_BODY, line=function.lineno).body[0]
    choice.body = choice.orelse[0].body = body or choice.body
    function.body = [*head, choice]
    return True


class Finder:
    def __init__(self, folder: str) -> None:
        self.folder, self.started = folder, False
        with open(f"{folder}/name", encoding="utf-8") as file:
            self.wanted = file.read().split()
        self.timer = _BUILTINS["__passgate__"] = Timer(folder)
        _BUILTINS["__passgate_inside__"] = False

    def note(self, list_name: str, text: str) -> None:
        with open(f"{self.folder}/{list_name}", "ab", buffering=0) as file:
            file.write(os.fsencode(text) + b"\n")

    def may_hold(self, code: CodeType) -> bool:
        kind = type(code)
        return code.co_name == self.wanted[-1] or any(self.may_hold(c) for c in code.co_consts if type(c) is kind)

    def matches(self, scope: Any, path: list[str], is_class: bool = False) -> Iterator[tuple[str, Any]]:
        count = len(self.wanted)
        for node in list(_within(scope)):
            if isinstance(node, (*_FUNCTIONS, _ast.ClassDef)):
                name = [*path, node.name]
                is_wanted = name[-count:] == self.wanted or (is_class and path[-count:] == self.wanted)
                if is_wanted and isinstance(node, _FUNCTIONS):
                    yield ".".join(name), node
                else:
                    yield from self.matches(node, name, isinstance(node, _ast.ClassDef))

    def timed(self, code: CodeType, module: str | None, path: str) -> CodeType:
        """That module's code, with the timer if it holds the function."""
        is_standard = path.startswith(_STANDARD) and "-packages" not in path[len(_STANDARD) :]
        if is_standard or not os.path.isfile(path) or not os.path.isdir(self.folder):
            return code
        self.note("sources", os.path.abspath(path))
        if not self.may_hold(code):
            return code
        with open(path, "rb") as file:
            tree = _parsed(file.read(), path)
        scopes = (module or os.path.splitext(os.path.basename(path))[0]).split(".")
        found = {(name, _add_timer(node)) for name, node in list(self.matches(tree, scopes))}
        for name, is_timed in found:
            self.note("timed" if is_timed else "untimed", name)
        if found and not self.started:
            self.started = True
            self.timer.start()
        return compile(tree, path, "exec", dont_inherit=True) if found else code

    def watch_imports(self) -> None:
        loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
        get_code, from_source = loader.get_code, loader.source_to_code

        def get_timed_code(own: Any, name: str) -> Any:
            code = get_code(own, name)
            # A loader that compiles in its own way would lose that.
            return self.timed(code, name, own.path) if type(own).source_to_code is from_source else code

        loader.get_code = get_timed_code

    def watch_script(self, frame: FrameType, event: str, _: object) -> None:
        """No loader reads a script. So it is stopped before its first line, and its timed code runs in its place."""
        code = frame.f_code
        if event == "call" and code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
            sys.setprofile(None)
            if not frame.f_back and (timed := self.timed(code, None, code.co_filename)) is not code:
                sys.call_tracing(exec, (timed, frame.f_globals))
                raise SystemExit

    def watch_workers(self) -> None:
        """multiprocessing has runpy read the script again in each worker that is not forked."""
        runpy = vars(__import__("runpy"))
        run: Callable[..., object] = runpy["_run_module_code"]

        def run_timed(code: CodeType, *args: Any, **named: Any) -> object:
            is_script = named.get("script_name")
            return run(self.timed(code, None, code.co_filename) if is_script else code, *args, **named)

        runpy["_run_module_code"] = run_timed


def begin(folder: str) -> None:
    finder = Finder(folder)
    finder.watch_imports()
    if sys.argv[0] == "-c":
        finder.watch_workers()
    elif os.path.isfile(sys.argv[0]):
        sys.setprofile(finder.watch_script)
