import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from passgate import language
from tests.support.project import Project

pytest_plugins = ["tests.support.prefect_fixtures"]

# The arrays here are small, and idle BLAS threads spin on the core that the other worker needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell's background job ignores SIGINT, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


# Each worker takes a whole file at a time. With the long ones first and the analyses last, they end together.
_LONG_FIRST = ("tests/demos/test_demo.py", "tests/runner/", "tests/flows/", "tests/examples/", "tests/tasks/")


def pytest_collection_modifyitems(items):
    def place(item):
        long = (index for index, start in enumerate(_LONG_FIRST) if item.nodeid.startswith(start))
        return next(long, len(_LONG_FIRST) + item.nodeid.startswith("tests/analysis/"))

    items.sort(key=place)


@pytest.fixture(scope="session")
def samples():
    """Real tools' outputs, which are kept beside the repository and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the folder of real samples is absent")
    return folder


@pytest.fixture(autouse=True)
def _in_english(monkeypatch):
    monkeypatch.delenv(language.VARIABLE, raising=False)
    language.choose("en")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "repo")


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    """Tests must neither wait for a real measurement on this machine nor hold one up, nor write to the user's state."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PASSGATE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PASSGATE_MEASUREMENT_LOCK", str(tmp_path_factory.mktemp("lock") / "measurement"))
        patch.setenv("CCACHE_DIR", str(tmp_path_factory.mktemp("ccache")))
        yield
