# not a message: what it writes is read by the search, and it cannot import the catalogue
"""Lists or runs tests in the user's own Python, and writes what happens as JSON Lines.

It is run as a script, with a request file. It must import nothing of passgate, and keep to Python 3.8 and pytest 7.
"""

from __future__ import annotations

import os
import sys
import unittest
from collections.abc import Generator, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from json import dumps, loads  # bound now, since a polluter may leave its mocks on these modules
from os import write
from os.path import relpath
from pathlib import Path
from traceback import walk_tb
from typing import Any

_RUNNERS = ("_pytest", "pluggy", "unittest", "importlib", "__main__")
_CONFIG_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")
_OVERRIDES = {"numprocesses": "-n0", "maxfail": "--maxfail=0", "cov_source": "--no-cov", "xmlpath": "--junitxml="}


class Job:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.victim: str = request["victim"]
        self.tests: list[str] | None = request.get("tests")
        """None leaves the choice and order to the arguments."""
        self.cwd = Path.cwd()
        self._events = os.open(request["events"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def tell(self, event: str, **details: Any) -> None:
        write(self._events, (dumps({"event": event, **details}) + "\n").encode())

    def relative(self, path: str | Path) -> str:
        return relpath(self.cwd / path, self.cwd)

    def choose(self, collected: dict[str, Any]) -> list[Any]:
        if self.victim not in collected:
            self.tell("absent")
            return []
        return [collected[test] for test in self.tests or () if test in collected]

    def failed(self, error: BaseException) -> None:
        frames = [
            f"{self.relative(frame.f_code.co_filename)}:{line}"
            for frame, line in walk_tb(error.__traceback__)
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in _RUNNERS
        ]
        places = list(dict.fromkeys(frames))
        self.tell("failed", error=_headline(error), assertion=isinstance(error, AssertionError), places=places)


def _headline(error: BaseException) -> str:
    with suppress(Exception):
        return f"{type(error).__name__}: {str(error).strip().splitlines()[0][:500]}"
    return type(error).__name__


class _Word(str):
    """An argument that can be told from an equal one, as in `--cov tests tests`."""


def _overrides(options: Any) -> list[str]:
    """Arguments that keep the tests in one process, to the end, and writing no reports."""
    return [word for name, word in _OVERRIDES.items() if getattr(options, name, None)]


def _order_keepers(options: Any) -> list[str]:
    words = []
    if hasattr(options, "randomly_seed"):
        words += [f"--randomly-seed={options.randomly_seed}", "--randomly-dont-reorganize"]
    bucket, seed = (str(getattr(options, f"random_order_{name}", "default:")) for name in ("bucket", "seed"))
    if getattr(options, "random_order_enabled", False) or not (bucket.startswith("default:") and ":" in seed):
        words.append("--random-order-bucket=none")
    return words


def run_pytest(job: Job) -> None:
    import pytest

    words = [_Word(word) for word in job.request["args"] if word != "--"]
    modules = [job.cwd / module for module in job.request.get("modules", ())]
    wanted = {Path(os.path.normpath(path)) for module in modules for path in (module, *module.parents)}

    def name(node: Any) -> str:
        """The id as it is typed in the current folder. pytest's own depends on its root."""
        return job.relative(node.path) + "".join(node.nodeid.partition("::")[1:])

    class Plugin:
        def __init__(self) -> None:
            self.overrides: list[str] = []
            self.modules: list[str] = []
            self.broken: dict[str, str] = {}

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
            self.overrides = _overrides(early_config.known_args_namespace)
            args += self.overrides
            early_config.known_args_namespace.no_cov = True
            yield

        @pytest.hookimpl(tryfirst=True)
        def pytest_configure(self, config: Any) -> None:
            if job.tests is None and not job.request.get("list"):
                return  # the printed command is on trial, and gets no help
            for option in ("stepwise", "stepwise_skip", "usepdb", "trace"):
                setattr(config.option, option, False)
            config.option.continue_on_collection_errors = True

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            unwanted = wanted and collection_path not in wanted and collection_path.name != "__init__.py"
            return True if unwanted else None

        def pytest_collectstart(self, collector: Any) -> None:
            if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
                self.modules.append(name(collector))
                job.tell("import", name=name(collector))

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            if call.when == "collect":
                error = call.excinfo.value
                error = (error.__cause__ or error) if isinstance(error, pytest.Collector.CollectError) else error
                self.broken[job.relative(node.path)] = _headline(error)
                if job.victim.startswith((name(node) + "::", name(node) + "/")):
                    job.failed(error)

        @pytest.hookimpl(tryfirst=True)
        def pytest_collection_finish(self, session: Any) -> None:
            """This comes after every plugin that shuffles."""
            items = {name(item): item for item in session.items}
            if job.request.get("list"):
                self.describe(session.config, items)
                session.items[:] = []
            elif job.tests is not None:
                session.items[:] = job.choose(items)

        def describe(self, config: Any, items: dict[str, Any]) -> None:
            given = {id(word) for word in config.option.file_or_dir}
            keepers = _order_keepers(config.option)
            folders = {folder for module in self.modules for folder in (job.cwd / module).parents}
            nested = any((f / file).exists() for f in folders if job.cwd in f.parents for file in _CONFIG_FILES)
            root = [f"--rootdir={job.relative(config.rootpath)}", "-c", job.relative(config.inipath or os.devnull)]
            job.tell(
                "listed",
                tests={test: job.relative(item.path) for test, item in items.items()},
                aliases={item.nodeid: test for test, item in items.items() if item.nodeid != test},
                modules=list(dict.fromkeys(self.modules)),
                broken=self.broken,
                shuffled=bool(keepers) or "-n0" in self.overrides,
                options=[word for word in words if id(word) not in given] + self.overrides + keepers,
                root=root if nested or config.rootpath != job.cwd else [],
                paths=config.args,
            )

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
            job.tell("start", name=name(item))
            yield

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
            report = (yield).get_result()
            if name(item) != job.victim:
                return
            if report.failed:
                job.failed(call.excinfo.value if call.excinfo else AssertionError(report.longreprtext))
            elif not hasattr(report, "context") and (report.skipped or report.when == "teardown"):  # not a subtest
                job.tell("skipped" if report.skipped else "passed")

    sys.argv[1:] = job.request["args"]
    pytest.main([*words, "-o", f"cache_dir={job.request['cache']}"], plugins=[Plugin()])


def _flat(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for member in suite:
            yield from _flat(member)
    else:
        yield suite


def list_unittest(job: Job) -> None:
    homes: dict[str, str] = {}
    broken: dict[str, str] = {}
    modules: list[str] = []
    before = list(sys.path)

    class Loader(unittest.TestLoader):
        def loadTestsFromModule(self, module: Any, *args: Any, **options: Any) -> Any:
            job.tell("import", name=module.__name__)
            modules.append(module.__name__)
            suite = super().loadTestsFromModule(module, *args, **options)
            for test in _flat(suite):
                if test.id() not in homes or type(test).__module__ == module.__name__:
                    homes[test.id()] = module.__name__
            return suite

        def loadTestsFromName(self, name: str, module: Any = None) -> Any:
            try:
                suite = super().loadTestsFromName(name, module)
            except Exception as error:  # unittest itself catches only ImportError
                broken[name] = _headline(error)
                return unittest.TestSuite()
            for test in _flat(suite):
                if hasattr(test, "_exception"):
                    test._testMethodName = name  # unittest keeps only the last part
                else:
                    modules.append(homes.get(test.id(), type(test).__module__))
            return suite

    class Program(unittest.TestProgram):
        test: Any

        def runTests(self) -> None:
            tests: dict[str, str] = {}
            twice = False  # a class that another module imports runs again there, after further tests
            for test in _flat(self.test):
                if type(test).__name__ == "_FailedTest":
                    broken[test._testMethodName] = str(test._exception).strip().splitlines()[-1]
                elif type(test).__module__ != "unittest.loader":  # which stands in for a skipped module
                    twice = twice or test.id() in tests
                    tests[test.id()] = homes.get(test.id(), type(test).__module__)
            start = getattr(self, "top", None) or getattr(self, "start", None)
            added = [path for path in sys.path if path not in before and start and Path(path) == Path(start).absolute()]
            names = list(dict.fromkeys([*modules, *broken]))
            paths = list(map(job.relative, added))
            job.tell("listed", tests=tests, modules=names, broken=broken, paths=paths, shuffled=twice)

    Program(None, argv=["python -m unittest", *job.request["args"]], testLoader=Loader())


def run_unittest(job: Job) -> None:
    sys.path[:0] = [str(job.cwd / path) for path in job.request["paths"]]
    loader, found = unittest.TestLoader(), {}
    for module in job.request["modules"]:
        job.tell("import", name=module)
        try:
            found.update({test.id(): test for test in _flat(loader.loadTestsFromModule(import_module(module)))})
        except Exception as error:
            if module == job.request["home"]:
                job.failed(error)
                return

    def is_victim(test: Any) -> bool:
        """Whether it is the victim, or the set-up of its class or module, named as in `setUpClass (module.Class)`."""
        step, _, owner = test.id().partition(" (")
        return test.id() == job.victim or (step.startswith("setUp") and job.victim.startswith(owner[:-1] + "."))

    class Tests(unittest.TestSuite):
        def __iter__(self) -> Iterator[Any]:
            for test in super().__iter__():
                job.tell("start", name=getattr(test, "id", str)())  # before its class is set up, which may crash
                yield test

    class Result(unittest.TextTestResult):
        def note(self, test: Any, error: Any = None, event: str = "skipped") -> None:
            if is_victim(test) and error:
                job.failed(error[1])
            elif is_victim(test):
                job.tell(event)

        def addError(self, test: Any, err: Any) -> None:
            self.note(test, err)
            super().addError(test, err)

        def addFailure(self, test: Any, err: Any) -> None:
            self.note(test, err)
            super().addFailure(test, err)

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                self.note(test, err)
            super().addSubTest(test, subtest, err)

        def addUnexpectedSuccess(self, test: Any) -> None:
            self.note(test, (None, AssertionError("unexpected success")))

        def addSkip(self, test: Any, reason: str) -> None:
            self.note(test)

        def addExpectedFailure(self, test: Any, err: Any) -> None:
            self.note(test)

        def stopTest(self, test: Any) -> None:
            if sys.exc_info()[0] is not KeyboardInterrupt:
                self.note(test, event="passed")
            super().stopTest(test)

    sys.argv[1:] = []
    result: Any = Result
    runner = unittest.TextTestRunner(resultclass=result, warnings=None if sys.warnoptions else "default")
    runner.run(Tests(job.choose(found)))


def main() -> None:
    job = Job(loads(Path(sys.argv[1]).read_text()))
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(job.cwd)  # as `python -m` has it
    if job.request["unittest"]:
        (list_unittest if job.request.get("list") else run_unittest)(job)
    elif find_spec("pytest"):
        run_pytest(job)
    else:
        job.tell("no_pytest")
    job.tell("done")


if __name__ == "__main__":
    main()
